// Receives messages from component.py. The scene and camera are kept by key, since Streamlit may remount the element.

import { send } from "../../frontend/outbox.js";
import { Camera } from "./camera.js";
import { Scene } from "./scene.js";
import { View } from "./view.js";

const states = new Map();
const views = new WeakMap();
const SETTERS = { labels: "setLabels", marks: "setMarks", trail: "setTrail", heat: "setHeat" };

// Updates the scene. Returns false if the message names a part that never arrived.
function receive(state, header, lines) {
  for (const [place, name] of header.fresh.entries())
    state.parts[name] = { digest: header.digests[name], line: lines[place] };
  if (Object.entries(header.digests).some(([name, digest]) => state.parts[name]?.digest !== digest)) return false;
  const isNew = (name) => state.applied[name] !== header.digests[name];
  if (isNew("geometry")) {
    state.scene = new Scene(JSON.parse(state.parts.geometry.line));
    // An edit of the graph leaves the view where it is.
    if (state.session !== header.stamp.session) state.camera = new Camera();
    Object.assign(state, { applied: {}, session: header.stamp.session });
  }
  for (const [name, setter] of Object.entries(SETTERS)) {
    if (isNew(name)) state.scene[setter](JSON.parse(state.parts[name].line));
  }
  state.applied = header.digests;
  return true;
}

export default function show({ data, parentElement, setTriggerValue }) {
  const [first, ...lines] = new TextDecoder().decode(data).split("\n");
  const header = JSON.parse(first);
  if (!states.has(header.key)) states.set(header.key, { parts: {}, applied: {}, click: 0 });
  const state = states.get(header.key);

  const root = parentElement.querySelector(".graph");
  root.style.height = header.height;
  if (!views.has(root)) {
    const select = (value) => {
      state.click = send(state.header.act, { ...state.header.stamp, value });
    };
    views.set(root, new View(root, select));
  }
  const view = views.get(root);

  const before = { digests: String(Object.values(state.applied)), current: state.scene?.marks.current };
  if (receive(state, header, lines)) {
    const { scene } = state;
    if (before.digests !== String(Object.values(state.applied))) view.minimap.stale = true;
    const [current] = scene.marks.current;
    if (current !== undefined && !before.current?.has(current)) view.wanted = current;
    // A message that is seen again (a new theme), or was written before the last click, must not undo that click.
    if (first !== state.lastHeader && header.applied >= state.click) {
      const selected = scene.indexOf.get(header.selected) ?? -1;
      if (selected >= 0 && selected !== scene.selected) view.wanted = selected;
      scene.selected = selected;
      scene.selectedLink = header.edge ? scene.linkOf(...header.edge) : -1;
    }
    Object.assign(state, { header, lastHeader: first });
    view.show(scene, state.camera);
    view.paint();
  } else setTriggerValue("missing", header.serial);
  return () => root.isConnected || view.observer.disconnect();
}
