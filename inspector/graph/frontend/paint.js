// Paints what is in an area, with less detail the smaller the scale is.

import { paintLinks } from "./edges.js";
import { BADGES, CURRENT, DISC, paintMarks } from "./marks.js";
import { CHIP, OPENER } from "./scene.js";
import { rounded, widthOf } from "./surfaces.js";
import { SHOW, write } from "./text.js";

export function paintScene(surface, scene, theme, area, scale) {
  const boxes = scene.boxesIn(area);
  const frames = boxes.filter((box) => scene.form[box] === "frame");
  for (const frame of frames) paintFrame(surface, scene, theme, frame, scale);
  if (scale >= SHOW.edges) paintLinks(surface, scene, theme, area, scale);
  if (scale >= SHOW.titles) for (const frame of frames) paintFrameTitle(surface, scene, theme, frame, scale);
  const solid = boxes.filter((box) => scene.form[box] !== "frame");
  if (scale >= SHOW.outlines) for (const box of solid) paintBox(surface, scene, theme, box, scale);
  else paintSpecks(surface, scene, theme, solid, scale, scale);
  if (scale < SHOW.titles) paintBeacons(surface, scene, theme, scale, scale);
}

function outlineOf(scene, box, grow = 0, shift = 0) {
  const [width, height] = [scene.width[box], scene.height[box]];
  const radius = isPort(scene, box) ? height / 2 : scene.isModule(box) ? 9 : 5;
  const [left, top] = [scene.left(box) - grow + shift, scene.y[box] - grow - shift];
  return rounded(left, top, width + 2 * grow, height + 2 * grow, radius + grow);
}

const isPort = (scene, box) => scene.family[box] === "input" || scene.family[box] === "output";

function paintFrame(surface, scene, theme, frame, scale) {
  const chosen = frame === scene.selected;
  const stroke = chosen ? theme.accent : frame === scene.hovered ? theme.edge : theme.faint;
  const fill = theme.frames[scene.lineage(frame).length % 2];
  surface.path(outlineOf(scene, frame), { fill, stroke, width: (chosen ? 2 : 1) / Math.min(scale, 1) });
}

function paintOpener(surface, scene, box, y, stroke) {
  const x = scene.titleLeft(box) + OPENER / 2 + 1;
  surface.path(rounded(x - 6.5, y - 6.5, 13, 13, 3.5), { stroke });
  surface.path(`M${x - 3.2} ${y}h6.4${scene.form[box] === "folded" ? `M${x} ${y - 3.2}v6.4` : ""}`, {
    stroke,
    width: 1.4,
  });
}

const repeatsOf = (scene, box) => (scene.repeats[box] > 1 ? `×${scene.repeats[box].toLocaleString("en")}` : "");

// Over the edges that enter the frame.
function paintFrameTitle(surface, scene, theme, frame, scale) {
  const [left, y] = [scene.titleLeft(frame) + OPENER, scene.y[frame] + scene.titleBar / 2 + 1];
  const font = `600 ${Math.min(18, Math.max(12, 10 / scale))}px ${theme.font}`;
  const title = `${scene.title[frame]} ${repeatsOf(scene, frame)}`.trim();
  const room = scene.left(frame) + scene.width[frame] - left - 8;
  const fill = theme.frames[scene.lineage(frame).length % 2];
  surface.path(rounded(left - 2, y - 8, Math.min(room, widthOf(title.slice(0, 200), font)) + 4, 16, 3), { fill });
  paintOpener(surface, scene, frame, y, theme.muted);
  write(surface, title, left, y, { font, fill: frame === scene.selected ? theme.accent : theme.muted, room });
}

function paintBox(surface, scene, theme, box, scale) {
  const [left, top, width, height] = [scene.left(box), scene.y[box], scene.width[box], scene.height[box]];
  const tint = scene.tint(box, theme);
  const marks = scene.marksOf(box);
  const has = (mark) => marks.includes(mark);
  const style = {
    fill: has("blocked") ? theme.paper : tint.fill,
    stroke: has("failed") ? theme.failure : box === scene.hovered ? tint.solid : tint.border,
    width: has("failed") ? 2 : 1,
    dash: has("deferred") || has("blocked") ? [5, 4] : has("unverified") ? [1, 3] : [],
  };
  const inks = has("blocked") ? { ink: theme.muted, muted: theme.muted } : tint;
  if (scene.matches.has(box)) surface.path(outlineOf(scene, box, 5), { fill: `${theme.warning}70` });
  surface.group({ opacity: !scene.isDimmed(box) ? 1 : scene.isModule(box) ? 0.5 : 0.35 }, () => {
    const isStack = scene.repeats[box] > 1 || (isPort(scene, box) && scene.isModule(box));
    for (const shift of isStack ? [6, 3] : []) surface.path(outlineOf(scene, box, 0, shift), { ...style, width: 1 });
    surface.path(outlineOf(scene, box), style);
    if (!isPort(scene, box) && !scene.heat) {
      if (scale < SHOW.titles) surface.path(outlineOf(scene, box), { fill: tint.solid });
      else if (!scene.isModule(box))
        surface.path(`M${left + 5} ${top}v${height}a5 5 0 0 1-5-5V${top + 5}a5 5 0 0 1 5-5`, { fill: tint.solid });
    }
    if (box === scene.selected && scene.selectedLink < 0)
      surface.path(outlineOf(scene, box, 3), { stroke: theme.accent, width: Math.max(2, 1.5 / scale) });
    if (scale < SHOW.titles) return;
    if (scene.isModule(box)) paintOpener(surface, scene, box, top + height / 2, inks.muted);
    (scene.isModule(box) && !isPort(scene, box) ? writeModule : writeNode)(surface, scene, theme, box, inks, scale);
    paintMarks(surface, theme, marks, left, top, width, height);
  });
  if (scene.isModule(box) && scene.matches.has(box) && scale >= SHOW.titles) {
    const font = `700 11px ${theme.font}`;
    surface.path(rounded(left + 14, top - 8, 30, 15, 7.5), { fill: theme.warning });
    write(surface, `${scene.matches.get(box)}`, left + 29, top, { font, fill: "#2b2100", room: 26, align: "center" });
  }
}

function writeModule(surface, scene, theme, box, { ink, muted }, scale) {
  const [left, right, top] = [scene.left(box) + OPENER, scene.left(box) + scene.width[box] - 9, scene.y[box]];
  const [shapes, fullCost] = scene.notes.get(box) ?? [];
  const grown = Math.min(1.5, Math.max(1, 0.72 / scale));
  const font = `600 ${14 * grown}px ${theme.font}`;
  const small = `${11 * grown}px ${theme.font}`;
  const repeats = repeatsOf(scene, box);
  // Seen from afar, the name needs the cost's room.
  const line = `${scene.title[box].slice(0, 200)} ${repeats}`;
  const cost = grown > 1.1 && widthOf(line, font) + widthOf(fullCost, small) > 1.1 * (right - left) ? "" : fullCost;
  const besides = (repeats ? widthOf(repeats, font) + 6 : 0) + (cost ? widthOf(cost, small) + 8 : 0);
  const room = right - left - besides;
  const written = write(surface, scene.title[box], left, top + 14, { font, fill: ink, room, squeeze: 1.25 });
  write(surface, repeats, left + written + 6, top + 14, { font, fill: scene.heat ? ink : theme.accent, room: 90 });
  write(surface, cost, right, top + 14.5, { font: small, fill: muted, room: 110, align: "right" });
  write(surface, shapes, left, top + 31 + grown, { font: small, fill: muted, room: right - left, squeeze: 1.3 });
}

function writeNode(surface, scene, theme, box, { ink, muted }, scale) {
  const [left, top, width, height] = [scene.left(box), scene.y[box], scene.width[box], scene.height[box]];
  const [title, room, small] = [scene.title[box], width - 18, scale < SHOW.text];
  if (small || isPort(scene, box)) {
    const enlarged = Math.min(isPort(scene, box) ? 17 : 21, (2 * room) / title.length);
    const size = small ? Math.max(13, Math.floor(enlarged)) : 13;
    const style = {
      font: `600 ${size}px ${theme.font}`,
      fill: ink,
      room,
      align: "center",
      squeeze: small ? 1.25 : 1.08,
    };
    write(surface, title, scene.x[box] + (isPort(scene, box) ? 0 : 2), top + height / 2 + 0.5, style);
    return;
  }
  const minor = { font: `11px ${theme.font}`, fill: muted, room };
  write(surface, title, left + 12, top + 13, { font: `600 13px ${theme.font}`, fill: ink, room });
  write(surface, scene.short[box], left + 12, top + 27.5, minor);
  write(surface, scene.detail[box], left + 12, top + 40.5, { ...minor, squeeze: 1.2 });
  if (scene.computed[box]) {
    const y = top + height - CHIP;
    surface.path(rounded(left + 9, y + 1, width - 14, CHIP - 4, 4), { fill: theme.paper, stroke: theme.faint });
    const chip = { ...minor, fill: theme.muted, room: room - 4, squeeze: 1.25 };
    write(surface, scene.notes.get(box)?.[0], left + 13, y + CHIP / 2 - 0.5, chip);
  }
}

// Boxes as plain patches of at least a pixel. One that falls on the same pixel as the last is left out.
export function paintSpecks(surface, scene, theme, boxes, scaleX, scaleY) {
  const lastRow = new Map();
  for (const box of boxes) {
    const [column, row] = [Math.round(scene.x[box] * scaleX), Math.round(scene.y[box] * scaleY)];
    if (scene.form[box] === "frame" || lastRow.get(column) === row) continue;
    lastRow.set(column, row);
    const [width, height] = [Math.max(scene.width[box], 2 / scaleX), Math.max(scene.height[box], 1 / scaleY)];
    const fill = scene.isDimmed(box) ? theme.faint : scene.tint(box, theme).solid;
    surface.path(`M${scene.x[box] - width / 2} ${scene.y[box]}h${width}v${height}h${-width}z`, { fill });
  }
}

// Matches, failures and the selection keep their size on screen, so that they show at any zoom.
export function paintBeacons(surface, scene, theme, scaleX, scaleY) {
  const beacons = [
    [scene.matches.keys(), theme.warning, 0.45, DISC],
    [scene.marks.current, theme.accent, 0.7, CURRENT],
    [scene.selected < 0 ? [] : [scene.selected], theme.accent, 0.75, DISC],
    [scene.marks.failed, theme.failure, 0.7, DISC, BADGES.failed.glyph],
  ];
  for (const [boxes, fill, size, shape, glyph] of beacons) {
    const taken = new Set();
    for (const box of boxes) {
      const cell = `${Math.round((scene.x[box] * scaleX) / 4)} ${Math.round((scene.y[box] * scaleY) / 4)}`;
      if (taken.has(cell)) continue;
      taken.add(cell);
      const [x, y] = [scene.x[box], scene.y[box] + scene.reach(box) / 2];
      surface.group({ x, y, scaleX: size / scaleX, scaleY: size / scaleY }, () => {
        surface.path(shape, { stroke: theme.paper, width: 2 });
        surface.path(shape, { fill });
        if (glyph) surface.path(glyph, { stroke: theme.paper, width: 2 });
      });
    }
  }
}
