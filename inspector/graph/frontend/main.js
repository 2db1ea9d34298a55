// Receives messages from component.py. What a graph knows outlives its element, which Streamlit may remount.

import { send } from "../../frontend/outbox.js";
import { Camera } from "./camera.js";
import { Scene } from "./scene.js";
import { View } from "./view.js";

const memories = new Map();
const views = new WeakMap();
const SETTERS = { labels: "setLabels", marks: "setMarks", trail: "setTrail", heat: "setHeat" };

// Brings the scene up to the message, and tells whether every part was at hand.
function receive(memory, header, lines) {
  for (const [place, name] of header.fresh.entries())
    memory.parts[name] = { digest: header.digests[name], line: lines[place] };
  if (Object.entries(header.digests).some(([name, digest]) => memory.parts[name]?.digest !== digest)) return false;
  const isNew = (name) => memory.applied[name] !== header.digests[name];
  if (isNew("geometry")) {
    memory.scene = new Scene(JSON.parse(memory.parts.geometry.line));
    // An edit of the graph leaves the view where it is.
    if (memory.session !== header.stamp.session) memory.camera = new Camera();
    Object.assign(memory, { applied: {}, session: header.stamp.session });
  }
  for (const [name, setter] of Object.entries(SETTERS)) {
    if (isNew(name)) memory.scene[setter](JSON.parse(memory.parts[name].line));
  }
  memory.applied = header.digests;
  return true;
}

export default function show({ data, parentElement, setTriggerValue }) {
  const [first, ...lines] = new TextDecoder().decode(data).split("\n");
  const header = JSON.parse(first);
  if (!memories.has(header.key)) memories.set(header.key, { parts: {}, applied: {}, click: 0 });
  const memory = memories.get(header.key);

  const root = parentElement.querySelector(".graph");
  root.style.height = header.height;
  if (!views.has(root)) {
    const select = (value) => {
      memory.click = send(memory.header.act, { ...memory.header.stamp, value });
    };
    views.set(root, new View(root, select));
  }
  const view = views.get(root);

  const before = { digests: String(Object.values(memory.applied)), current: memory.scene?.marks.current };
  if (receive(memory, header, lines)) {
    const { scene } = memory;
    if (before.digests !== String(Object.values(memory.applied))) view.minimap.stale = true;
    const [current] = scene.marks.current;
    if (current !== undefined && !before.current?.has(current)) view.wanted = current;
    // A message that is seen again (a new theme), or was written before the last click, must not undo that click.
    if (first !== memory.lastHeader && header.applied >= memory.click) {
      const selected = scene.indexOf.get(header.selected) ?? -1;
      if (selected >= 0 && selected !== scene.selected) view.wanted = selected;
      scene.selected = selected;
      scene.selectedLink = header.edge ? scene.linkOf(...header.edge) : -1;
    }
    Object.assign(memory, { header, lastHeader: first });
    view.show(scene, memory.camera);
    view.paint();
  } else setTriggerValue("missing", header.serial);
  return () => root.isConnected || view.observer.disconnect();
}
