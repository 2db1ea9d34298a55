// Paints what is in view, with less detail the further out the camera is.

import { BADGES, CURRENT, DISC, paintMarks } from "./marks.js";

export const SHOW = { edges: 0.03, outlines: 0.14, titles: 0.3, text: 0.56 }; // The least scale at which each appears.

export function paintScene(context, scene, theme, camera) {
  const { scale } = camera;
  const area = camera.area(24);
  context.lineCap = context.lineJoin = "round";
  context.textBaseline = "middle";
  if (scene.framed) paintFrames(context, scene, theme, area, scale);
  if (scale >= SHOW.edges) paintLinks(context, scene, theme, camera.area(100), scale);
  const boxes = scene.boxesIn(area);
  if (scale >= SHOW.outlines) for (const box of boxes) paintBox(context, scene, theme, box, scale);
  else paintSpecks(context, scene, theme, boxes, scale, scale);
  if (scale < SHOW.titles) paintBeacons(context, scene, theme, scale, scale);
}

function paintFrames(context, scene, theme, area, scale) {
  context.fillStyle = theme.frame;
  context.strokeStyle = theme.faint;
  context.lineWidth = 1 / Math.min(scale, 1);
  context.beginPath();
  for (const [left, top, right, bottom] of scene.frames) {
    if (top < area.bottom && bottom > area.top) context.roundRect(left, top + 12, right - left, bottom - top - 12, 10);
  }
  context.fill();
  context.stroke();
}

// Edges arrive in the order in which they stand, so they do not cross at the box.
export function arrivalOf(scene, link) {
  const target = scene.target[link];
  const away = scene.lane[link] - scene.x[target];
  return scene.x[target] + (0.36 * scene.width[target] * away) / (Math.abs(away) + 110);
}

function traceLink(line, heads, scene, link, area) {
  const source = scene.source[link];
  const target = scene.target[link];
  const [port, lane] = [scene.port[link], scene.lane[link]];
  const [from, to] = [scene.layer[source], scene.layer[target]];
  const x = arrivalOf(scene, link);
  const tip = scene.y[target];
  const curve = (x0, y0, x1, y1) => line.bezierCurveTo(x0, y0 + 0.7 * (y1 - y0), x1, y1 - 0.7 * (y1 - y0), x1, y1);
  const bend = scene.bend[from];
  // A lane can be far longer than the view, and a dashed line costs time by its length, so it is clipped.
  const runLane = (y0, y1) => {
    const clamp = (y) => Math.max(area.top, Math.min(area.bottom, y));
    line.moveTo(lane, clamp(y0));
    line.lineTo(lane, clamp(y1));
    line.moveTo(lane, y1);
  };
  line.moveTo(port, scene.y[source] + scene.height[source]);
  line.lineTo(port, bend);
  if (to <= from) {
    line.bezierCurveTo(port, bend + 18, lane, bend + 18, lane, bend);
    runLane(bend, tip - 6);
    line.bezierCurveTo(lane, tip - 24, x, tip - 24, x, tip - 6);
  } else {
    if (to > from + 1) {
      curve(port, bend, lane, scene.top[from + 1]);
      runLane(scene.top[from + 1], scene.bend[to - 1]);
    }
    curve(lane, scene.bend[to - 1], x, tip - 6);
  }
  heads.moveTo(x, tip - 0.5);
  heads.lineTo(x - 3.3, tip - 6.5);
  heads.lineTo(x + 3.3, tip - 6.5);
}

const PROBE = new OffscreenCanvas(1, 1).getContext("2d");

// The edge within `slack` of a point. Of those that share a lane there, it is the one that ends first.
export function linkAt(scene, { x, y }, slack) {
  const area = { top: y - 2 * slack, bottom: y + 2 * slack };
  PROBE.lineWidth = 2 * slack;
  const hits = scene.linksIn(area).filter((link) => {
    const line = new Path2D();
    traceLink(line, new Path2D(), scene, link, area);
    return scene.tensor[link] >= 0 && PROBE.isPointInStroke(line, x, y);
  });
  return hits.sort((a, b) => scene.y[scene.target[a]] - scene.y[scene.target[b]])[0] ?? -1;
}

function paintLinks(context, scene, theme, area, scale) {
  const pen = (colour, width, dash = []) => ({ colour, width, dash, line: new Path2D(), heads: new Path2D() });
  const rest = scene.trail ? theme.faint : theme.edge;
  const pens = {
    call: pen(rest, 1.1, [5, 5]),
    plain: pen(rest, 1.1),
    near: pen(scene.trail ? theme.edge : theme.accent, 1.5),
    lit: pen(theme.accent, 2.2),
    halo: pen(`color-mix(in srgb, ${theme.accent} 25%, transparent)`, 10),
    selected: pen(theme.accent, 3),
  };
  const labelled = new Map();
  for (const link of scene.linksIn(area)) {
    const [source, target, tensor] = [scene.source[link], scene.target[link], scene.tensor[link]];
    const near = [scene.selectedLink < 0 ? scene.selected : -1, scene.hovered].some(
      (box) => box === source || box === target,
    );
    const lit = scene.trail?.tensors.has(tensor) && (scene.trail.boxes.has(target) || !scene.trail.boxes.size);
    const { line, heads } = pens[tensor < 0 ? "call" : lit ? "lit" : near ? "near" : "plain"];
    traceLink(line, heads, scene, link, area);
    if (link === scene.selectedLink)
      for (const chosen of [pens.halo, pens.selected]) traceLink(chosen.line, chosen.heads, scene, link, area);
    if (scale >= SHOW.text && scene.labels.has(tensor)) labelled.set(`${source} ${tensor}`, link);
  }
  for (const { colour, width, dash, line, heads } of Object.values(pens)) {
    context.strokeStyle = context.fillStyle = colour;
    context.lineWidth = width * Math.max(1, 0.6 / scale);
    context.setLineDash(dash);
    context.stroke(line);
    if (scale >= SHOW.titles) context.fill(heads);
  }
  context.textAlign = "left";
  for (const link of labelled.values()) {
    const [source, tensor] = [scene.source[link], scene.tensor[link]];
    const lit = scene.trail?.tensors.has(tensor);
    context.font = `${lit ? 600 : 400} 11px ${theme.font}`;
    context.fillStyle = lit ? theme.accent : scene.trail ? theme.edge : theme.muted;
    const y = scene.y[source] + scene.height[source] + 11;
    write(context, scene.labels.get(tensor), scene.port[link] + 5, y, scene.labelRoom, 1.25);
  }
}

// Text a little too long is condensed. Beyond that its middle goes, since names differ at either end.
function write(context, text, x, y, room, squeeze = 1.08) {
  let shown = text;
  if (text.length > 200 || context.measureText(text).width > room * squeeze) {
    const [head, tail] = [[...text.slice(0, 80)], [...text.slice(-80)]];
    const shorten = (kept) => `${head.slice(0, kept >> 1).join("")}…${tail.slice(-((kept + 1) >> 1)).join("")}`;
    let kept = Math.min(head.length, Math.ceil(room / 4));
    while (kept > 1 && context.measureText(shorten(kept)).width > room * squeeze) kept -= 2;
    shown = shorten(Math.max(kept, 1));
  }
  context.fillText(shown, x, y, room);
}

function paintBox(context, scene, theme, box, scale) {
  const [width, height, top] = [scene.width[box], scene.height[box], scene.y[box]];
  const left = scene.x[box] - width / 2;
  const family = scene.family[box];
  const rounded = family === "input" || family === "output";
  const oneLine = rounded || family === "header";
  const tint = scene.tint(box, theme);
  const marks = scene.marksOf(box);
  const has = (mark) => marks.includes(mark);
  const outline = (grow) => {
    context.beginPath();
    context.roundRect(left - grow, top - grow, width + 2 * grow, height + 2 * grow, (rounded ? height / 2 : 5) + grow);
  };
  if (scene.matches.has(box)) {
    outline(5);
    context.fillStyle = `${theme.warning}70`;
    context.fill();
  }
  context.globalAlpha = scene.isDimmed(box) ? 0.3 : 1;
  outline(0);
  context.fillStyle = family === "header" || has("blocked") ? theme.paper : tint.fill;
  context.fill();
  if (!oneLine && !scene.heat) {
    context.fillStyle = tint.solid;
    context.beginPath();
    context.roundRect(left, top, scale < SHOW.titles ? width : 5, height, scale < SHOW.titles ? 5 : [5, 0, 0, 5]);
    context.fill();
    outline(0);
  }
  context.strokeStyle = has("failed") ? theme.failure : box === scene.hovered ? tint.solid : tint.border;
  context.lineWidth = has("failed") ? 2 : 1;
  context.setLineDash(has("deferred") || has("blocked") ? [5, 4] : has("unverified") ? [1, 3] : []);
  context.stroke();
  context.setLineDash([]);
  if (box === scene.selected && scene.selectedLink < 0) {
    outline(3);
    context.strokeStyle = theme.accent;
    context.lineWidth = Math.max(2, 1.5 / scale);
    context.stroke();
  }
  if (scale >= SHOW.titles) {
    const centred = oneLine || scale < SHOW.text;
    const x = centred ? scene.x[box] + (oneLine ? 0 : 2) : left + 12;
    const enlarged = Math.min(oneLine ? 17 : 21, (2 * (width - 18)) / scene.title[box].length);
    const size = scale < SHOW.text ? Math.max(13, Math.floor(enlarged)) : 13;
    context.textAlign = centred ? "center" : "left";
    context.font = `600 ${size}px ${theme.font}`;
    context.fillStyle = has("blocked") ? theme.muted : tint.ink;
    write(context, scene.title[box], x, top + (centred ? height / 2 + 0.5 : 13), width - 18, size > 13 ? 1.25 : 1.08);
    if (!centred) {
      context.font = `11px ${theme.font}`;
      context.fillStyle = has("blocked") ? theme.muted : tint.muted;
      write(context, scene.name[box], x, top + 27.5, width - 18);
      write(context, scene.detail[box], x, top + 40.5, width - 18, 1.2);
    }
    paintMarks(context, theme, marks, left, top, width, height);
  }
  context.globalAlpha = 1;
}

// Boxes as plain patches of at least a pixel. One that falls on the same pixel as the last is left out.
export function paintSpecks(context, scene, theme, boxes, scaleX, scaleY) {
  const lastRow = new Map();
  for (const box of boxes) {
    const [column, row] = [Math.round(scene.x[box] * scaleX), Math.round(scene.y[box] * scaleY)];
    if (lastRow.get(column) === row) continue;
    lastRow.set(column, row);
    const width = Math.max(scene.width[box], 2 / scaleX);
    context.fillStyle = scene.isDimmed(box) ? theme.faint : scene.tint(box, theme).solid;
    context.fillRect(scene.x[box] - width / 2, scene.y[box], width, Math.max(scene.height[box], 1 / scaleY));
  }
}

// Matches, failures and the selection keep their size on screen, so that they show at any zoom.
export function paintBeacons(context, scene, theme, scaleX, scaleY) {
  const beacons = [
    [scene.matches, theme.warning, 0.45, DISC],
    [scene.marks.current, theme.accent, 0.7, CURRENT],
    [scene.selected < 0 ? [] : [scene.selected], theme.accent, 0.75, DISC],
    [scene.marks.failed, theme.failure, 0.7, DISC, BADGES.failed.glyph],
  ];
  for (const [boxes, colour, size, shape, glyph] of beacons) {
    const taken = new Set();
    for (const box of boxes) {
      const cell = `${Math.round((scene.x[box] * scaleX) / 4)} ${Math.round((scene.y[box] * scaleY) / 4)}`;
      if (taken.has(cell)) continue;
      taken.add(cell);
      context.save();
      context.translate(scene.x[box], scene.y[box] + scene.height[box] / 2);
      context.scale(size / scaleX, size / scaleY);
      context.fillStyle = colour;
      context.strokeStyle = theme.paper;
      context.lineWidth = 2;
      context.stroke(shape);
      context.fill(shape);
      if (glyph) context.stroke(glyph);
      context.restore();
    }
  }
}
