// Receives messages from component.py. The scene and camera are kept by key, since Streamlit may remount the element.

import { send } from "../../frontend/outbox.js";
import { Camera } from "./camera.js";
import { Scene } from "./scene.js";
import { View } from "./view.js";

const states = new Map();
const views = new WeakMap();
const SETTERS = {
  labels: "setLabels",
  notes: "setNotes",
  marks: "setMarks",
  trail: "setTrail",
  heat: "setHeat",
  found: "setFound",
};

// Updates the scene. Returns false if the message names a part that never arrived.
function receive(state, header, lines) {
  for (const [place, name] of header.fresh.entries())
    state.parts[name] = { digest: header.digests[name], line: lines[place] };
  if (Object.entries(header.digests).some(([name, digest]) => state.parts[name]?.digest !== digest)) return false;
  const isNew = (name) => state.applied[name] !== header.digests[name];
  if (isNew("geometry")) {
    state.scene = new Scene(JSON.parse(state.parts.geometry.line));
    state.applied = {};
  }
  for (const [name, setter] of Object.entries(SETTERS)) {
    if (isNew(name)) state.scene[setter](JSON.parse(state.parts[name].line));
  }
  state.applied = header.digests;
  return true;
}

// Moves the selection and the camera to where a message leaves them.
function follow(state, view, header, before, isNew) {
  const { scene } = state;
  const isOther = state.header?.stamp.session !== header.stamp.session;
  const selectedBefore = isOther ? undefined : before.scene.id[before.scene.selected];
  // A message that is seen again (a new theme), or was written before the last click, must not undo that click.
  const isLatest = isOther || (isNew && header.applied >= state.click);
  scene.selected = scene.indexOf.get(isLatest ? header.selected : selectedBefore) ?? -1;
  if (isLatest) scene.selectedLink = header.edge ? scene.linkOf(...header.edge) : -1;
  if (isOther || (view.refit && isLatest)) state.camera = new Camera();
  else if (scene !== before.scene) {
    const around = scene.lineage(scene.selected).map((box) => scene.id[box]);
    state.camera.carryOver(before.scene, scene, [view.anchor, ...around]);
  }
  if (view.anchor === undefined) {
    const [current] = scene.marks.current;
    const [currentBefore] = before.current ?? [];
    if (current !== undefined && scene.id[current] !== before.scene?.id[currentBefore]) view.wanted = current;
    const isMoved = scene.id[scene.selected] !== selectedBefore || (view.closer && isLatest);
    if (scene.selected >= 0 && isMoved) view.wanted = scene.selected;
  }
  if (isLatest) Object.assign(view, { anchor: undefined, refit: false });
}

export default function show({ data, parentElement, setTriggerValue }) {
  const [first, ...lines] = new TextDecoder().decode(data).split("\n");
  const header = JSON.parse(first);
  if (!states.has(header.key)) states.set(header.key, { parts: {}, applied: {}, click: 0 });
  const state = states.get(header.key);

  const root = parentElement.querySelector(".graph");
  root.style.height = header.height;
  if (!views.has(root)) {
    const act = (name, value) => {
      state.click = send(state.header.acts[name], { ...state.header.stamp, value });
    };
    views.set(root, new View(root, act));
  }
  const view = views.get(root);

  const before = { scene: state.scene, current: state.scene?.marks.current, applied: state.applied };
  if (receive(state, header, lines)) {
    if (String(Object.values(before.applied)) !== String(Object.values(state.applied))) view.minimap.stale = true;
    follow(state, view, header, before, first !== state.lastHeader);
    Object.assign(state, { header, lastHeader: first });
    view.show(state.scene, state.camera, header);
    view.paint();
    // Costs take time, so they are asked for once the graph is on the screen.
    const asking = `${header.stamp.session} ${header.stamp.revision}`;
    if (header.uncosted && state.asked !== asking) send(header.acts.drawn, { value: header.stamp.session });
    state.asked = header.uncosted ? asking : null;
  } else setTriggerValue("missing", header.serial);
  return () => root.isConnected || view.observer.disconnect();
}
