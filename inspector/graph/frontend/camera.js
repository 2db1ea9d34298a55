// Which part of the graph is in view: a point at (x, y) in the graph is in the middle of the pane.

const TOOLBAR = 44;
const MINIMAP = 56;
export const LEGIBLE = 0.7;
const LEGIBLE_FOLDED = 0.42; // Modules write their names larger as they shrink.

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  width = 0;
  height = 0;
  opened = false;

  // A graph that was fitted stays so, while it can be read.
  resize(width, height, bounds) {
    if (width === this.width && height === this.height) return;
    const wasFitted = this.opened && this.scale === this.fitScale(bounds);
    Object.assign(this, { width, height });
    if (wasFitted && this.fitScale(bounds) >= Math.min(this.scale, LEGIBLE_FOLDED)) this.fit(bounds);
  }

  toGraph(x, y) {
    return { x: this.x + (x - this.width / 2) / this.scale, y: this.y + (y - this.height / 2) / this.scale };
  }

  toScreen(x, y) {
    return { x: this.width / 2 + (x - this.x) * this.scale, y: this.height / 2 + (y - this.y) * this.scale };
  }

  area(margin) {
    const [from, to] = [this.toGraph(0, 0), this.toGraph(this.width, this.height)];
    return { left: from.x - margin, top: from.y - margin, right: to.x + margin, bottom: to.y + margin };
  }

  fitScale({ left, right, bottom }) {
    return Math.min((this.width - 16) / (right - left), (this.height - TOOLBAR - 8) / bottom, 1.15);
  }

  fit(bounds) {
    this.scale = this.fitScale(bounds);
    this.x = (bounds.left + bounds.right) / 2;
    this.y = bounds.bottom / 2 - (TOOLBAR - 8) / 2 / this.scale;
  }

  // At reading size around a box, or at the top if there is none.
  read(scene, box) {
    const { left, right, bottom } = scene.bounds;
    const room = this.width - MINIMAP;
    this.scale = Math.max(LEGIBLE, Math.min(1, room / (right - left)));
    const within = (value, low, high) => (low > high ? (low + high) / 2 : Math.max(low, Math.min(high, value)));
    const [halfWidth, halfHeight] = [room / 2 / this.scale, this.height / 2 / this.scale];
    this.x = within(scene.x[box] ?? 0, left + halfWidth, right - halfWidth) + MINIMAP / 2 / this.scale;
    this.y = within(scene.y[box] ?? 0, halfHeight - TOOLBAR / this.scale, bottom - halfHeight);
  }

  open(scene) {
    const isOverview = scene.form.includes("folded") && scene.selected < 0;
    if (this.fitScale(scene.bounds) >= (isOverview ? LEGIBLE_FOLDED : LEGIBLE)) this.fit(scene.bounds);
    else this.read(scene, scene.selected);
    this.opened = true;
  }

  // Pans to a box unless it is fully in view.
  reveal(scene, box) {
    const { x, y } = this.toScreen(scene.x[box], scene.y[box]);
    const half = Math.min((scene.width[box] * this.scale) / 2, this.width / 4);
    if (x - half < 0 || x + half > this.width - MINIMAP) this.x = scene.x[box];
    if (y < TOOLBAR - 8 || y + scene.reach(box) * this.scale > this.height - 4) this.y = scene.y[box];
  }

  // After a new layout, the first of these boxes that both scenes have stays where it was; else the most central.
  carryOver(before, after, ids) {
    const distance = (box) => Math.hypot(before.x[box] - this.x, before.y[box] - this.y);
    const central = [...before.id.keys()].sort((a, b) => distance(a) - distance(b)).map((box) => before.id[box]);
    const id = [...ids, ...central].find((found) => before.indexOf.has(found) && after.indexOf.has(found));
    if (id === undefined) return;
    const [old, box] = [before.indexOf.get(id), after.indexOf.get(id)];
    this.x += after.axis[box] - before.axis[old];
    this.y += after.y[box] - before.y[old];
  }

  pan(dx, dy) {
    this.x -= dx / this.scale;
    this.y -= dy / this.scale;
  }

  zoom(factor, bounds, x = this.width / 2, y = this.height / 2) {
    const before = this.toGraph(x, y);
    this.scale = Math.max(Math.min(this.fitScale(bounds), 0.4), Math.min(3, this.scale * factor));
    const after = this.toGraph(x, y);
    this.x += before.x - after.x;
    this.y += before.y - after.y;
  }

  // The user can never push the graph out of sight, nor scroll far past either end.
  // A view that folding has left further out is not pulled back, but goes no further than it was `from`.
  keepNear({ left, right, bottom }, from = { x: 0, y: bottom / 2 }) {
    const [slackX, slackY] = [(this.width / 2 - 70) / this.scale, (this.height / 2 - 110) / this.scale];
    this.x = Math.max(Math.min(left - slackX, from.x), Math.min(Math.max(right + slackX, from.x), this.x));
    const ends = [slackY, bottom - slackY, from.y];
    this.y = Math.max(Math.min(...ends), Math.min(Math.max(...ends), this.y));
  }
}
