// Receives messages from component.py. What a graph knows outlives its element, which Streamlit may remount.

const memories = new Map();
const views = new WeakMap();
const SETTERS = { labels: "setLabels", marks: "setMarks", trail: "setTrail", heat: "setHeat" };
const CLICK_PATIENCE = 3000;

// Brings the scene up to the message, and tells whether every part was at hand.
function receive(memory, header, lines) {
  header.fresh.forEach((name, i) => (memory.parts[name] = { digest: header.digests[name], line: lines[i] }));
  if (Object.entries(header.digests).some(([name, digest]) => memory.parts[name]?.digest !== digest)) return false;
  const isNew = (name) => memory.applied[name] !== header.digests[name];
  if (isNew("geometry")) {
    memory.scene = new Scene(JSON.parse(memory.parts.geometry.line));
    Object.assign(memory, { camera: new Camera(), applied: {}, click: 0 });
  }
  for (const [name, setter] of Object.entries(SETTERS)) {
    if (isNew(name)) memory.scene[setter](JSON.parse(memory.parts[name].line));
  }
  memory.applied = header.digests;
  return true;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const [first, ...lines] = new TextDecoder().decode(data).split("\n");
  const header = JSON.parse(first);
  if (!memories.has(header.key)) memories.set(header.key, { parts: {}, applied: {}, click: 0 });
  const memory = memories.get(header.key);
  memory.trigger = setTriggerValue;

  const root = parentElement.querySelector(".graph");
  root.style.height = header.height;
  if (!views.has(root)) {
    const select = (id) => memory.trigger("select", { id, time: (memory.click = Date.now()) });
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
    const outdated = header.lastClick !== memory.click && Date.now() - memory.click < CLICK_PATIENCE;
    const selected = scene.indexOf.get(header.selected) ?? -1;
    if (first !== memory.lastHeader && !outdated && selected !== scene.selected) {
      scene.selected = selected;
      if (selected >= 0) view.wanted = selected;
    }
    memory.lastHeader = first;
    view.show(scene, memory.camera);
    view.paint();
  } else setTriggerValue("missing", header.serial);
  return () => root.isConnected || view.observer.disconnect();
}
