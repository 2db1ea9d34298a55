// The pane: its controls, its gestures and when it repaints.

import { LEGIBLE } from "./camera.js";
import { linkAt } from "./edges.js";
import { savePicture } from "./export.js";
import { crispContext, Minimap } from "./minimap.js";
import { paintScene } from "./paint.js";
import { probe } from "./probe.js";
import { Search } from "./search.js";
import { CanvasSurface } from "./surfaces.js";
import { SHOW } from "./text.js";
import { readTheme } from "./theme.js";

export class View {
  // `send` takes the name of one of the header's acts, and its value.
  constructor(root, send) {
    this.root = root;
    this.send = send;
    for (const name of ["stage", "tooltip", "legend", "way"]) this[name] = root.querySelector(`.${name}`);
    this.search = new Search(
      root,
      (query) => send("search", query),
      (box) => {
        this.closer = true;
        send("select", { box });
      },
    );
    this.minimap = new Minimap(root.querySelector(".minimap"), (x, y) =>
      this.move((camera) => Object.assign(camera, { x, y })),
    );
    this.listenToPointers();
    this.listenToControls();
    this.stage.onkeydown = (event) => this.onKey(event);
    this.observer = new ResizeObserver(() => {
      this.minimap.stale = true;
      this.paint();
    });
    this.observer.observe(this.stage);
    document.fonts.ready.then(() => this.repaint());
    this.stage.graph = probe(this);
  }

  show(scene, camera, header) {
    if (header.stamp.session !== this.header?.stamp.session) this.search.start(header.query);
    if (scene !== this.scene) this.tooltip.hidden = true;
    Object.assign(this, { scene, camera, header });
    this.search.show(scene.found);
    this.showWay();
    this.root.querySelector(".fold-all").hidden = !header.folds;
    this.root.querySelector(".arithmetic").hidden = header.arithmetic === null;
    for (const name of ["arithmetic", "focus"])
      this.root.querySelector(`.${name}`).setAttribute("aria-pressed", Boolean(header[name]));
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

  // The titles of the frames around the selection, which are often out of view.
  showWay() {
    const { scene } = this;
    const frames = scene.lineage(scene.selected).slice(1).reverse();
    const buttons = frames.map((frame) => {
      const onclick = () => this.goTo(frame);
      return Object.assign(document.createElement("button"), { textContent: scene.title[frame], onclick });
    });
    if (scene !== this.wayOf?.scene || String(frames) !== this.wayOf.frames) this.way.replaceChildren(...buttons);
    this.wayOf = { scene, frames: String(frames) };
  }

  goTo(box) {
    this.wanted = box;
    this.select(box);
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
    camera.resize(width, height, scene.bounds);
    if (!camera.opened) camera.open(scene);
    else if (this.wanted >= 0) {
      if (this.closer && camera.scale < SHOW.text) camera.read(scene, this.wanted);
      camera.reveal(scene, this.wanted);
      camera.keepNear(scene.bounds); // The modules above may have closed.
      this.closer = false;
    }
    this.wanted = -1;
    scene.leftOfView = camera.area(0).left;
    const context = crispContext(stage, width, height);
    const origin = camera.toScreen(0, 0);
    context.transform(camera.scale, 0, 0, camera.scale, Math.round(origin.x), Math.round(origin.y));
    paintScene(new CanvasSurface(context), scene, theme, camera.area(100), camera.scale);
    this.minimap.paint(scene, theme, camera);
    stage.dataset.drawn = scene.id.length;
  }

  move(change) {
    if (!this.scene) return;
    const from = { ...this.camera };
    change(this.camera, this.scene);
    this.camera.keepNear(this.scene.bounds, from);
    this.hover();
    this.repaint();
  }

  // An edge selects the box that reads it too. The background is the box -1.
  select(box, link = -1) {
    const { scene } = this;
    Object.assign(scene, { selected: box, selectedLink: scene.isModule(box) ? -1 : link });
    if (scene.isModule(box)) this.send("module", scene.id[box]);
    else this.send("select", { box: scene.id[box] ?? null, tensor: scene.tensor[link] });
    this.repaint();
  }

  // The box that is acted on keeps its place on the screen when the new layout arrives.
  change(act, box) {
    this.anchor = this.scene.id[box];
    this.send(act, this.anchor);
  }

  click(event) {
    const { box, part } = this.under(event);
    const link = box < 0 ? this.linkUnder(event) : -1;
    this.clicked = part === "body" ? this.scene.id[box] : undefined;
    if (part === "opener") this.change("fold", box);
    else if (part === "chip") this.change("chain", box);
    else this.select(link < 0 ? box : this.scene.target[link], link);
  }

  // ↑ and ↓ follow an edge. With Shift they turn to the other boxes that the last move could have reached.
  onKey(event) {
    const { scene } = this;
    if (!scene || event.ctrlKey || event.metaKey || event.altKey) return;
    const { selected } = scene;
    const down = event.key === "ArrowDown";
    if (down || event.key === "ArrowUp") {
      const others = scene.indices(this.others ?? []);
      let next = others[(others.indexOf(selected) + (down ? 1 : others.length - 1)) % others.length];
      if (!event.shiftKey || !others.includes(selected)) {
        const reached = selected < 0 ? [scene.y.indexOf(0)] : scene.neighbours(selected, down);
        this.others = reached.map((box) => scene.id[box]);
        [next] = reached;
      }
      if (next >= 0) this.goTo(next);
    } else if (event.key === "Enter" && scene.isModule(selected)) this.change("fold", selected);
    else if (event.key === "Enter" && scene.computed[selected]) this.change("chain", selected);
    else if (event.key === "Backspace" && scene.parent[selected] >= 0) this.change("fold", scene.parent[selected]);
    else if (event.key === "/") this.search.input.focus();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  linkUnder({ offsetX, offsetY }) {
    const { scene, camera } = this;
    return scene && camera.scale >= SHOW.titles
      ? linkAt(scene, camera.toGraph(offsetX, offsetY), 5 / camera.scale)
      : -1;
  }

  under({ offsetX, offsetY }) {
    return this.scene.hit(this.camera.toGraph(offsetX, offsetY), 2 / this.camera.scale);
  }

  hover(event) {
    const { scene, tooltip, camera } = this;
    if (!scene) return;
    const { box, part } = event ? this.under(event) : { box: -1 };
    if (box >= 0) tooltip.textContent = scene.describe(box, part);
    if (box !== scene.hovered) {
      scene.hovered = box;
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
      if (!last) return this.hover(event);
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
      if (pointers.delete(event.pointerId) && travelled < 5 && this.scene) this.click(event);
    };
    stage.ondblclick = () => {
      const box = this.scene?.indexOf.get(this.clicked);
      if (this.scene?.isModule(box)) this.change("fold", box);
    };
    stage.onpointercancel = (event) => pointers.delete(event.pointerId);
    stage.onpointerleave = () => this.hover();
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
    const on = (name, press) => (this.root.querySelector(name).onclick = () => this.scene && press());
    on(".fold-all", () => {
      this.refit = true;
      this.send("foldAll");
    });
    for (const name of ["arithmetic", "focus"]) on(`.${name}`, () => this.send(name));
    for (const format of ["svg", "png"])
      on(`.${format}`, () => savePicture(this.scene, this.theme, this.header.title, format));
  }
}
