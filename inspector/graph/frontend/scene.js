// The geometry from Python and what is shown on it. Boxes are known here by position in these arrays, not by id.

import { MARK_WORDS, MARKS } from "./marks.js";

export const OPENER = 28; // The width of the part of a module that opens or closes it.
export const CHIP = 19; // The height of the line that stands for a node's shape arithmetic.

export class Scene {
  constructor(geometry) {
    Object.assign(this, geometry);
    this.indexOf = new Map(this.id.map((id, box) => [id, box]));
    this.leftOfView = -Infinity;
    this.selected = -1;
    this.hovered = -1;
    this.selectedLink = -1;
  }

  indices(ids) {
    return ids.map((id) => this.indexOf.get(id)).filter((box) => box !== undefined);
  }

  byBox(entries) {
    return new Map(entries.filter(([id]) => this.indexOf.has(id)).map(([id, value]) => [this.indexOf.get(id), value]));
  }

  setLabels(labels) {
    this.labels = new Map(labels);
  }

  setNotes(notes) {
    this.notes = this.byBox(notes);
  }

  setMarks(marks) {
    this.marks = Object.fromEntries(MARKS.map((mark) => [mark, new Set(this.indices(marks[mark] ?? []))]));
  }

  setTrail(trail) {
    this.trail = trail && { boxes: new Set(this.indices(trail.boxes)), tensors: new Set(trail.tensors) };
  }

  setHeat(heat) {
    this.heat = heat && { ...heat, level: this.byBox(heat.shades) };
  }

  setFound(found) {
    this.found = found;
    this.matches = this.byBox(found?.boxes ?? []);
  }

  marksOf(box) {
    return MARKS.filter((mark) => this.marks[mark].has(box));
  }

  isModule(box) {
    return this.form[box] === "folded" || this.form[box] === "frame";
  }

  isDimmed(box) {
    const stands = box === this.selected || this.marks.failed.has(box);
    return Boolean(this.trail) && !this.trail.boxes.has(box) && !stands;
  }

  tint(box, theme) {
    if (this.marks.failed.has(box)) return theme.failed;
    if (this.heat) return theme.heat[this.heat.level.get(box)] ?? theme.plain;
    return this.marks.blocked.has(box) ? theme.plain : theme.family(this.family[box]);
  }

  left(box) {
    return this.x[box] - this.width[box] / 2;
  }

  // Where a module's opener and title start. Those of a wide frame stay in view.
  titleLeft(box) {
    const left = this.left(box);
    return this.form[box] === "frame" ? Math.max(left, Math.min(this.leftOfView, left + this.width[box] - 200)) : left;
  }

  // Of a frame, only the title can be pointed at.
  reach(box) {
    return this.form[box] === "frame" ? this.titleBar : this.height[box];
  }

  // The box, then the frames around it.
  lineage(box) {
    return box < 0 ? [] : [box, ...this.lineage(this.parent[box])];
  }

  boxesIn({ left, top, right, bottom }) {
    const found = [];
    for (let box = 0; box < this.x.length; box++) {
      if (this.y[box] > bottom || this.y[box] + this.height[box] < top) continue;
      const half = this.width[box] / 2;
      if (this.x[box] + half >= left && this.x[box] - half <= right) found.push(box);
    }
    return found;
  }

  linksIn({ top, bottom }) {
    this.spans ??= this.route.map((route) => {
      const heights = route.filter((_, at) => at % 2);
      return [Math.min(...heights) - 20, Math.max(...heights) + 20];
    });
    return [...this.route.keys()].filter((link) => this.spans[link][0] <= bottom && this.spans[link][1] >= top);
  }

  linkOf(tensor, readerId) {
    const reader = this.indexOf.get(readerId);
    return this.tensor.findIndex((carried, link) => carried === tensor && this.target[link] === reader);
  }

  // The box at a point, and which `part` of it: the "opener" of a module, a node's "chip", or its "body".
  hit({ x, y }, slack) {
    const near = this.boxesIn({ left: x - slack, right: x + slack, top: y - slack, bottom: y + slack });
    const box = near.findLast((found) => y - slack <= this.y[found] + this.reach(found)) ?? -1;
    if (this.isModule(box) && x < this.titleLeft(box) + OPENER) return { box, part: "opener" };
    return { box, part: this.computed[box] && y > this.y[box] + this.height[box] - CHIP ? "chip" : "body" };
  }

  // The boxes one edge up or down from a box, or from anything in a frame; the nearest first.
  neighbours(box, down) {
    const [from, to] = down ? [this.source, this.target] : [this.target, this.source];
    const within = (other) => this.lineage(other).includes(box);
    const found = new Set(to.filter((other, link) => within(from[link]) && !within(other)));
    const distance = (other) => Math.hypot(this.x[other] - this.x[box], this.y[other] - this.y[box]);
    return [...found].sort((a, b) => distance(a) - distance(b));
  }

  describe(box, part) {
    const notes = this.notes.get(box) ?? [];
    if (part === "chip") return `${notes[0]}\nClick to show or hide the nodes that compute it`;
    const outputs = new Set(this.tensor.filter((_, link) => this.source[link] === box));
    const shapes = this.isModule(box) ? [] : [...outputs].map((tensor) => this.labels.get(tensor)).filter(Boolean);
    const output = shapes.length ? `→ ${shapes.slice(0, 8).join(", ")}${shapes.length > 8 ? ", …" : ""}` : "";
    const marks = this.marksOf(box).map((mark) => MARK_WORDS[mark]);
    const title = this.repeats[box] > 1 ? `${this.title[box]} ×${this.repeats[box]}` : this.title[box];
    const hint = { folded: "Double-click to unfold", frame: "Double-click to fold" }[this.form[box]];
    return [title, this.name[box], this.detail[box], ...notes, output, marks.join(" · "), hint]
      .filter(Boolean)
      .join("\n");
  }
}
