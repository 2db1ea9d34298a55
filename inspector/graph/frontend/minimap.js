// The whole graph in a strip, squeezed to its height, with the view's place on it.

import { paintBeacons, paintSpecks } from "./paint.js";
import { CanvasSurface } from "./surfaces.js";

// A cleared context that is measured in CSS pixels and backed by device pixels.
export function crispContext(canvas, width, height) {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = canvas.getContext("2d");
  context.setTransform(across / width, 0, 0, down / height, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

export class Minimap {
  constructor(canvas, onPoint) {
    this.canvas = canvas;
    this.backdrop = document.createElement("canvas");
    this.stale = true;
    const point = ({ offsetX, offsetY }) => onPoint((offsetX - this.x) / this.scaleX, (offsetY - this.y) / this.scaleY);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      point(event);
    };
    canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && point(event);
  }

  paint(scene, theme, camera) {
    this.canvas.hidden = camera.scale <= camera.fitScale(scene.bounds) * 1.15;
    if (this.canvas.hidden) return;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { left, right, bottom } = scene.bounds;
    this.scaleX = Math.min((width - 6) / (right - left), 0.11);
    this.scaleY = (height - 12) / bottom;
    this.x = width / 2 - ((left + right) / 2) * this.scaleX;
    this.y = 6;
    const project = (context) => context.transform(this.scaleX, 0, 0, this.scaleY, this.x, this.y);
    if (this.stale) {
      const context = crispContext(this.backdrop, width, height);
      project(context);
      paintSpecks(new CanvasSurface(context), scene, theme, scene.id.keys(), this.scaleX, this.scaleY);
      this.stale = false;
    }
    const context = crispContext(this.canvas, width, height);
    context.globalAlpha = 0.7;
    context.drawImage(this.backdrop, 0, 0, width, height);
    context.globalAlpha = 1;
    const area = camera.area(0);
    const x0 = Math.max(1, Math.min(width - 5, this.x + area.left * this.scaleX));
    const x1 = Math.min(width - 1, Math.max(x0 + 4, this.x + area.right * this.scaleX));
    const y0 = Math.max(1, this.y + area.top * this.scaleY - 2);
    const y1 = Math.min(height - 1, this.y + area.bottom * this.scaleY + 2);
    context.beginPath();
    context.roundRect(x0, y0, x1 - x0, y1 - y0, 3);
    context.fillStyle = `${theme.accent}22`;
    context.strokeStyle = theme.accent;
    context.fill();
    context.stroke();
    project(context);
    paintBeacons(new CanvasSurface(context), scene, theme, this.scaleX, this.scaleY);
  }
}
