// Edges and their labels.

import { onPath } from "./surfaces.js";
import { SHOW, write } from "./text.js";

// A route is vertical at each of its points. Between two at one height it turns round.
function lineOf(route) {
  let line = `M${route[0]} ${route[1]}`;
  let turn = 18;
  for (let at = 2; at < route.length; at += 2) {
    const [x0, y0, x, y] = route.slice(at - 2, at + 2);
    if (x === x0) line += `V${at === route.length - 2 ? y - 4 : y}`;
    else if (y === y0) {
      line += `C${x0} ${y + turn} ${x} ${y + turn} ${x} ${y}`;
      turn = -turn;
    } else line += `C${x0} ${y0 + 0.7 * (y - y0)} ${x} ${y - 0.7 * (y - y0)} ${x} ${y}`;
  }
  return line;
}

const headOf = (route) => `M${route.at(-2)} ${route.at(-1) - 0.5}l-3.3 -6h6.6z`;

// The edge within `slack` of a point. Of those that share a lane there, it is the one that ends first.
export function linkAt(scene, { x, y }, slack) {
  const hits = scene
    .linksIn({ top: y, bottom: y })
    .filter((link) => scene.tensor[link] >= 0 && onPath(lineOf(scene.route[link]), x, y, slack));
  return hits.sort((a, b) => scene.y[scene.target[a]] - scene.y[scene.target[b]])[0] ?? -1;
}

export function paintLinks(surface, scene, theme, area, scale) {
  const pen = (stroke, width, dash) => ({ stroke, width: width * Math.max(1, 0.6 / scale), dash, routes: [] });
  const rest = scene.trail ? theme.faint : theme.edge;
  const pens = {
    call: pen(rest, 1.1, [5, 5]),
    plain: pen(rest, 1.1),
    near: pen(scene.trail ? theme.edge : theme.accent, 1.5),
    lit: pen(theme.accent, 2.2),
    halo: pen(`${theme.accent}40`, 10),
    selected: pen(theme.accent, 3),
  };
  const labelled = new Map();
  for (const link of scene.linksIn(area)) {
    const [source, target, tensor] = [scene.source[link], scene.target[link], scene.tensor[link]];
    const near = [scene.selectedLink < 0 ? scene.selected : -1, scene.hovered].some(
      (box) => box === source || box === target,
    );
    const lit = scene.trail?.tensors.has(tensor) && (scene.trail.boxes.has(target) || !scene.trail.boxes.size);
    pens[tensor < 0 ? "call" : lit ? "lit" : near ? "near" : "plain"].routes.push(scene.route[link]);
    if (link === scene.selectedLink)
      for (const { routes } of [pens.halo, pens.selected]) routes.push(scene.route[link]);
    if (scale >= SHOW.text && scene.labels.has(tensor)) labelled.set(tensor, scene.route[link]);
  }
  for (const { routes, ...style } of Object.values(pens)) {
    surface.path(routes.map(lineOf).join(""), style);
    if (scale >= SHOW.titles) surface.path(routes.map(headOf).join(""), { fill: style.stroke });
  }
  for (const [tensor, [x, y]] of labelled) {
    const lit = scene.trail?.tensors.has(tensor);
    const font = `${lit ? 600 : 400} 11px ${theme.font}`;
    const fill = lit ? theme.accent : scene.trail ? theme.edge : theme.muted;
    write(surface, scene.labels.get(tensor), x + 5, y + 11, { font, fill, room: scene.labelRoom, squeeze: 1.25 });
  }
}
