import { widthOf } from "./surfaces.js";

export const SHOW = { edges: 0.03, outlines: 0.14, titles: 0.3, text: 0.56 }; // The least scale at which each appears.

// Text a little too long is condensed. Beyond that its middle goes, since names differ at either end. Gives its width.
export function write(surface, text, x, y, { font, fill, room, align = "left", squeeze = 1.08 }) {
  if (!text || room <= 0) return 0;
  let shown = text;
  if (text.length > 200 || widthOf(text, font) > room * squeeze) {
    const [head, tail] = [[...text.slice(0, 80)], [...text.slice(-80)]];
    const shorten = (kept) => `${head.slice(0, kept >> 1).join("")}…${tail.slice(-((kept + 1) >> 1)).join("")}`;
    let kept = Math.min(head.length, Math.ceil(room / 4));
    while (kept > 1 && widthOf(shorten(kept), font) > room * squeeze) kept -= 2;
    shown = shorten(Math.max(kept, 1));
  }
  surface.text(shown, x, y, { font, fill, align, room });
  return Math.min(room, widthOf(shown, font));
}
