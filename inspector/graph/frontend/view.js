// The pane: its controls, its gestures and when it repaints.

import { LEGIBLE } from "./camera.js";
import { crispContext, Minimap } from "./minimap.js";
import { arrivalOf, linkAt, paintScene, SHOW } from "./paint.js";
import { readTheme } from "./theme.js";

export class View {
  constructor(root, onSelect) {
    this.root = root;
    this.onSelect = onSelect;
    for (const name of ["stage", "tooltip", "legend"]) this[name] = root.querySelector(`.${name}`);
    this.input = root.querySelector("input");
    this.minimap = new Minimap(root.querySelector(".minimap"), (x, y) =>
      this.move((camera) => Object.assign(camera, { x, y })),
    );
    this.listenToPointers();
    this.listenToControls();
    this.observer = new ResizeObserver(() => {
      this.minimap.stale = true;
      this.paint();
    });
    this.observer.observe(this.stage);
    document.fonts.ready.then(() => this.repaint());
    this.stage.graph = inspect(this);
  }

  show(scene, camera) {
    const changed = scene !== this.scene;
    Object.assign(this, { scene, camera });
    if (changed) {
      this.input.value = "";
      this.find();
    }
    const theme = readTheme(this.root);
    if (theme.signature !== this.theme?.signature) this.minimap.stale = true;
    this.theme = theme;
    this.root.style.setProperty("--accent", theme.accent);
    this.legend.hidden = !scene.heat;
    if (scene.heat) {
      const [title, ramp, low, high] = this.legend.children;
      [title.textContent, low.textContent, high.textContent] = [scene.heat.title, scene.heat.low, scene.heat.high];
      ramp.style.background = theme.heatGradient;
    }
  }

  repaint() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.paint();
    });
  }

  paint() {
    const { scene, camera, theme, stage } = this;
    const { clientWidth: width, clientHeight: height } = stage;
    if (!scene || !width || !height) return;
    Object.assign(camera, { width, height });
    if (!camera.opened) camera.open(scene);
    else if (this.wanted >= 0) camera.reveal(scene, this.wanted);
    this.wanted = -1;
    camera.keepNear(scene.bounds);
    const context = crispContext(stage, width, height);
    const origin = camera.toScreen(0, 0);
    context.transform(camera.scale, 0, 0, camera.scale, Math.round(origin.x), Math.round(origin.y));
    paintScene(context, scene, theme, camera);
    this.minimap.paint(scene, theme, camera);
    stage.dataset.drawn = scene.count;
  }

  move(change) {
    if (!this.scene) return;
    change(this.camera, this.scene);
    this.hover(-1);
    this.repaint();
  }

  // An edge selects the box that reads it too.
  select(box, link = -1) {
    const { scene } = this;
    Object.assign(scene, { selected: box, selectedLink: link });
    this.onSelect({ box: scene.id[box], tensor: scene.tensor[link] });
    this.repaint();
  }

  linkUnder({ offsetX, offsetY }) {
    const { scene, camera } = this;
    return scene && camera.scale >= SHOW.titles
      ? linkAt(scene, camera.toGraph(offsetX, offsetY), 5 / camera.scale)
      : -1;
  }

  boxUnder({ offsetX, offsetY }) {
    return this.scene?.boxAt(this.camera.toGraph(offsetX, offsetY), 2 / this.camera.scale) ?? -1;
  }

  hover(box, event) {
    const { scene, tooltip, camera } = this;
    if (!scene) return;
    if (box !== scene.hovered) {
      scene.hovered = box;
      if (box >= 0) tooltip.textContent = scene.describe(box);
      this.repaint();
    }
    this.stage.style.cursor = box >= 0 || (event && this.linkUnder(event) >= 0) ? "pointer" : "";
    tooltip.hidden = box < 0;
    if (box < 0) return;
    const below = event.offsetY + 20 + tooltip.offsetHeight < camera.height;
    tooltip.style.left = `${Math.max(4, Math.min(event.offsetX + 14, camera.width - tooltip.offsetWidth - 4))}px`;
    tooltip.style.top = `${Math.max(4, event.offsetY + (below ? 20 : -12 - tooltip.offsetHeight))}px`;
  }

  listenToPointers() {
    const { stage } = this;
    const pointers = new Map();
    let travelled = 0;
    stage.onpointerdown = (event) => {
      if (event.button) return;
      stage.setPointerCapture(event.pointerId);
      travelled = pointers.size ? Infinity : 0;
      pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
    };
    stage.onpointermove = (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return this.hover(this.boxUnder(event), event);
      const now = { x: event.offsetX, y: event.offsetY };
      const other = [...pointers.values()].find((pointer) => pointer !== last);
      const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
      pointers.set(event.pointerId, now);
      travelled += distance(now, last);
      this.move((camera, { bounds }) => {
        if (other) camera.zoom(distance(now, other) / (distance(last, other) || 1), bounds, other.x, other.y);
        else camera.pan(now.x - last.x, now.y - last.y);
      });
    };
    stage.onpointerup = (event) => {
      if (!pointers.delete(event.pointerId) || travelled >= 5) return;
      const box = this.boxUnder(event);
      const link = box < 0 ? this.linkUnder(event) : -1;
      if (box >= 0) this.select(box);
      else if (link >= 0) this.select(this.scene.target[link], link);
    };
    stage.onpointercancel = (event) => pointers.delete(event.pointerId);
    stage.onpointerleave = () => this.hover(-1);
    const onWheel = (event) => {
      event.preventDefault();
      const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
      this.move((camera, { bounds }) => {
        if (event.shiftKey || event.currentTarget !== stage) camera.pan(0, -(dy || dx));
        else if (Math.abs(dx) > Math.abs(dy)) camera.pan(-dx, 0);
        else {
          // A pinch on a trackpad arrives as a wheel with Ctrl, in much smaller steps.
          const step = Math.max(-0.4, Math.min(0.4, dy * (event.ctrlKey ? 0.01 : 0.002)));
          camera.zoom(Math.exp(-step), bounds, event.offsetX, event.offsetY);
        }
      });
    };
    for (const canvas of [stage, this.minimap.canvas]) canvas.addEventListener("wheel", onWheel, { passive: false });
  }

  listenToControls() {
    const button = (name, change) => (this.root.querySelector(name).onclick = () => this.move(change));
    button(".zoom-in", (camera, { bounds }) => camera.zoom(1.4, bounds));
    button(".zoom-out", (camera, { bounds }) => camera.zoom(1 / 1.4, bounds));
    button(".fit", (camera, scene) => {
      if (camera.scale < LEGIBLE && camera.scale === camera.fitScale(scene.bounds)) camera.read(scene, scene.selected);
      else camera.fit(scene.bounds);
    });
    this.input.oninput = () => this.scene && this.find();
    // Streamlit's own shortcuts listen on the document.
    this.input.onkeyup = this.input.onkeypress = (event) => event.stopPropagation();
    this.input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.isComposing || !this.scene) return;
      if (event.key === "Enter") this.nextMatch(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") {
        this.input.value = "";
        this.input.blur();
        this.find();
      }
    };
  }

  find() {
    this.found = this.scene.search(this.input.value);
    this.scene.matches = new Set(this.found);
    this.match = -1;
    this.root.querySelector("output").textContent = this.input.value.trim() && `${this.found.length || "none"}`;
    this.repaint();
  }

  nextMatch(step) {
    const { length } = this.found;
    if (!length) return;
    this.match = this.match < 0 && step < 0 ? length - 1 : (this.match + step + length) % length;
    this.root.querySelector("output").textContent = `${this.match + 1}/${length}`;
    this.wanted = this.found[this.match];
    if (this.camera.scale < SHOW.text) this.camera.read(this.scene, this.wanted);
    this.select(this.wanted);
  }
}

// A read-only account of the canvas for browser tests, as `canvas.graph`.
function inspect(view) {
  return Object.freeze({
    box(idOrName) {
      const { scene, camera, stage } = view;
      const named = [scene.name, scene.title].map((texts) => texts.indexOf(idOrName)).find((box) => box >= 0);
      const box = scene.indexOf.get(idOrName) ?? named;
      if (box === undefined) return null;
      const { x, y } = camera.toScreen(scene.x[box], scene.y[box] + scene.height[box] / 2);
      const page = stage.getBoundingClientRect();
      return {
        id: scene.id[box],
        title: scene.title[box],
        name: scene.name[box],
        x: page.left + x,
        y: page.top + y,
        visible: x > 0 && x < camera.width && y > 0 && y < camera.height,
        marks: scene.marksOf(box),
        lit: Boolean(scene.trail?.boxes.has(box)),
        heat: scene.heat?.level.get(box) ?? -1,
      };
    },
    label: (tensor) => view.scene.labels.get(tensor) ?? null,
    selected: () => view.scene.id[view.scene.selected] ?? null,
    // A point on the edge from one box to another, just before it arrives.
    edge(fromName, toName) {
      const { scene, camera, stage } = view;
      const link = scene.source.findIndex(
        (from, at) => scene.name[from] === fromName && scene.name[scene.target[at]] === toName,
      );
      const { x, y } = camera.toScreen(arrivalOf(scene, link), scene.y[scene.target[link]] - 8);
      const page = stage.getBoundingClientRect();
      return { x: page.left + x, y: page.top + y, selected: link === scene.selectedLink };
    },
    viewport: () => ({ x: view.camera.x, y: view.camera.y, scale: view.camera.scale }),
  });
}
