// Saves the whole graph, folded as it is, as a picture.

import { paintScene } from "./paint.js";
import { CanvasSurface, rounded, SvgSurface } from "./surfaces.js";

const MARGIN = 24;
const LONGEST_SIDE = 16000; // pixels that browsers allow a canvas
const MOST_PIXELS = 60e6;

export async function savePicture(scene, theme, title, format) {
  const { left, right, bottom } = scene.bounds;
  const area = { left: left - MARGIN, top: -MARGIN, right: right + MARGIN, bottom: bottom + MARGIN };
  const [width, height] = [area.right - area.left, area.bottom - area.top];
  const paint = (surface) => {
    surface.path(rounded(area.left, area.top, width, height, 0), { fill: theme.paper });
    paintScene(surface, Object.assign(Object.create(scene), { leftOfView: area.left }), theme, area, 1);
  };
  let blob;
  if (format === "svg") {
    const surface = new SvgSurface(area.left, area.top, width, height);
    paint(surface);
    blob = new Blob([new XMLSerializer().serializeToString(surface.root)], { type: "image/svg+xml" });
  } else {
    const scale = Math.min(2, LONGEST_SIDE / Math.max(width, height), Math.sqrt(MOST_PIXELS / (width * height)));
    const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
    const context = canvas.getContext("2d");
    context.setTransform(scale, 0, 0, scale, -area.left * scale, -area.top * scale);
    paint(new CanvasSurface(context));
    blob = await canvas.convertToBlob();
  }
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: `${title.replace(/\.ms$/, "")}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
