// The geometry from Python and what is shown on it. Boxes are known here by position in these arrays, not by id.

import { MARK_WORDS, MARKS } from "./marks.js";

export class Scene {
  constructor(geometry) {
    Object.assign(this, geometry);
    this.count = this.id.length; // The groups' headers follow the boxes.
    this.y = this.layer.map((layer) => this.top[layer]);
    this.indexOf = new Map(this.id.map((id, box) => [id, box]));
    this.bounds = { left: 0, right: 0, top: 0, bottom: 0 };
    for (const [left, , right, bottom] of this.frames) {
      this.bounds.left = Math.min(this.bounds.left, left);
      this.bounds.right = Math.max(this.bounds.right, right);
      this.bounds.bottom = bottom;
    }
    this.selected = -1;
    this.hovered = -1;
    this.selectedLink = -1;
    this.matches = new Set();
  }

  indices(ids) {
    return ids.map((id) => this.indexOf.get(id)).filter((box) => box !== undefined);
  }

  setLabels([tensors, texts]) {
    this.labels = new Map(tensors.map((tensor, i) => [tensor, texts[i]]));
  }

  setMarks(marks) {
    this.marks = Object.fromEntries(MARKS.map((mark) => [mark, new Set(this.indices(marks[mark] ?? []))]));
  }

  setTrail(trail) {
    this.trail = trail && { boxes: new Set(this.indices(trail.boxes)), tensors: new Set(trail.tensors) };
  }

  setHeat(heat) {
    this.heat = heat && { ...heat, level: new Map(heat.ids.map((id, i) => [this.indexOf.get(id), heat.values[i]])) };
  }

  marksOf(box) {
    return MARKS.filter((mark) => this.marks[mark].has(box));
  }

  isDimmed(box) {
    return Boolean(this.trail) && !this.trail.boxes.has(box) && box !== this.selected && box < this.count;
  }

  tint(box, theme) {
    if (this.marks.failed.has(box)) return theme.failed;
    if (this.heat) return theme.heat[this.heat.level.get(box)] ?? theme.plain;
    return this.marks.blocked.has(box) ? theme.plain : theme.family(this.family[box]);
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
    const found = [];
    for (let link = 0; link < this.source.length; link++) {
      const from = this.y[this.source[link]];
      const to = this.y[this.target[link]];
      if (Math.min(from, to) - 40 <= bottom && Math.max(from + 120, to) >= top) found.push(link);
    }
    return found;
  }

  linkOf(tensor, readerId) {
    const reader = this.indexOf.get(readerId);
    return this.tensor.findIndex((carried, link) => carried === tensor && this.target[link] === reader);
  }

  boxAt({ x, y }, slack) {
    const near = this.boxesIn({ left: x - slack, right: x + slack, top: y - slack, bottom: y + slack });
    return near.find((box) => box < this.count) ?? -1;
  }

  // Exact names first, then from top to bottom.
  search(text) {
    const query = text.trim().toLowerCase();
    if (!query) return [];
    this.searchable ??= this.id.map((_, box) => `\n${this.name[box]}\n${this.title[box]}\n`.toLowerCase());
    const exact = (box) => this.searchable[box].includes(`\n${query}\n`);
    return [...this.id.keys()]
      .filter((box) => this.searchable[box].includes(query))
      .sort((a, b) => exact(b) - exact(a) || this.y[a] - this.y[b] || this.x[a] - this.x[b]);
  }

  describe(box) {
    const outputs = new Set(this.tensor.filter((_, link) => this.source[link] === box));
    const shapes = [...outputs].map((tensor) => this.labels.get(tensor)).filter(Boolean);
    const output = shapes.length ? `→ ${shapes.slice(0, 8).join(", ")}${shapes.length > 8 ? ", …" : ""}` : "";
    const marks = this.marksOf(box).map((mark) => MARK_WORDS[mark]);
    return [this.title[box], this.name[box], this.detail[box], output, marks.join(" · ")].filter(Boolean).join("\n");
  }
}
