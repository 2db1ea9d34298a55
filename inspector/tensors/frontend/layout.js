// Fits a card's panels into the pixels that it has. Only the browser knows how many those are.

import { axisIndex } from "./cells.js";

export const DIGIT_WIDTH = 0.58; // In font sizes.
export const SMALLEST_NUMBER = 8;

const longest = (texts) => texts.reduce((most, text) => Math.max(most, text.length), 1);

// The room around panels, and the cell's proportions. Numbered cells widen to hold their text.
function frameOf(drawing, look) {
  const { texts, panelLabels, rows, columns, names, size } = drawing;
  const panels = drawing.view === "picture" ? 1 : size[0];
  const frame = { panels, left: 0, top: 0, label: 0, labelWidth: 0, aspect: 1, gap: panels > 256 ? 1 : 2 };
  if (!texts) return frame;
  const letter = look.small * DIGIT_WIDTH;
  frame.digits = longest(texts);
  frame.aspect = Math.max(1, frame.digits * 0.29);
  frame.gap = look.small * 0.8;
  if (columns !== null) frame.top = look.small + 3;
  if (rows !== null) {
    const ends = [0, size[1] - 1].map((row) => String(axisIndex(drawing, rows, row)));
    frame.left = longest(ends) * letter + 5;
  }
  frame.corner = names.length
    ? [rows, columns]
        .filter((axis) => axis !== null)
        .map((axis) => names[axis])
        .join("\\")
    : "";
  if (frame.corner) frame.left = Math.max(frame.left, frame.corner.length * letter + 5);
  if (panelLabels?.length) {
    frame.label = look.small + 4;
    frame.labelWidth = longest(panelLabels) * letter;
  }
  return frame;
}

// The tallest cell that fits with `across` panels on a line. Indices are drawn once, along the top and the left.
function cellHeightFor({ size: [, rows, columns] }, frame, across, width, height) {
  const down = Math.ceil(frame.panels / across);
  const panelWidth = (width - frame.left - frame.gap * (across - 1)) / across;
  const panelHeight = (height - frame.top - frame.gap * (down - 1)) / down - frame.label;
  const fitting = Math.min(panelWidth / columns / frame.aspect, panelHeight / rows);
  return panelWidth < frame.labelWidth ? fitting * 0.5 : fitting;
}

function widthFor(drawing, frame, across, cell) {
  const panelWidth = Math.max(cell * frame.aspect * drawing.size[2], frame.labelWidth);
  return frame.left + across * (panelWidth + frame.gap) - frame.gap;
}

// The narrowest plot that gives cells this height, or else the tallest that the plot's height allows.
export function widthNeeded(drawing, look, height, cell) {
  const frame = frameOf(drawing, look);
  const tallest = (across) => cellHeightFor(drawing, frame, across, Infinity, height);
  const reachable = Math.min(cell, tallest(drawing.wraps.at(-1)));
  return widthFor(
    drawing,
    frame,
    drawing.wraps.find((across) => tallest(across) >= reachable),
    reachable,
  );
}

export function arrange(drawing, look, width, height, largestCell) {
  const frame = frameOf(drawing, look);
  const [, rows, columns] = drawing.size;
  let [across, cell] = [drawing.wraps[0], 0.01];
  for (const option of drawing.wraps) {
    const fitting = Math.min(cellHeightFor(drawing, frame, option, width, height), largestCell);
    if (fitting >= cell * 0.98) [across, cell] = [option, fitting];
  }
  if (cell >= 9) cell = Math.floor(cell);
  let [cellWidth, cellHeight] = [cell * frame.aspect, cell];
  if (frame.panels === 1 && drawing.view !== "picture" && cell < 3 && Math.max(rows / columns, columns / rows) > 4) {
    // A thin strip is stretched, or it would vanish.
    cellWidth = Math.max(cellWidth, Math.min((width - frame.left) / columns, 16));
    cellHeight = Math.max(cellHeight, Math.min((height - frame.top) / rows, 16));
  }
  const down = Math.ceil(frame.panels / across);
  const room = (width - frame.left + frame.gap) / across - frame.gap;
  const strideX = Math.max(cellWidth * columns, Math.min(frame.labelWidth, room)) + frame.gap;
  const strideY = cellHeight * rows + frame.label + frame.gap;
  const x = Math.round(frame.left + (width - frame.left - across * strideX + frame.gap) / 2);
  const y = Math.round(frame.top + frame.label + (height - frame.top - down * strideY + frame.gap) / 2);
  return { ...frame, rows, columns, across, cellWidth, cellHeight, strideX, strideY, x, y };
}

export function cellCorner(layout, position) {
  const { rows, columns, across } = layout;
  const panel = Math.floor(position / (rows * columns)) % layout.panels;
  return [
    layout.x + (panel % across) * layout.strideX + (position % columns) * layout.cellWidth,
    layout.y +
      Math.floor(panel / across) * layout.strideY +
      (Math.floor(position / columns) % rows) * layout.cellHeight,
  ];
}

export function positionUnder(layout, x, y) {
  const [slot, line] = [Math.floor((x - layout.x) / layout.strideX), Math.floor((y - layout.y) / layout.strideY)];
  const column = Math.floor((x - layout.x - slot * layout.strideX) / layout.cellWidth);
  const row = Math.floor((y - layout.y - line * layout.strideY) / layout.cellHeight);
  const panel = line * layout.across + slot;
  const inside = slot >= 0 && line >= 0 && slot < layout.across && panel < layout.panels;
  return inside && column < layout.columns && row < layout.rows
    ? (panel * layout.rows + row) * layout.columns + column
    : null;
}

// The layout of a chart: one line of tall cells.
export function strip(count, x, y, width, height) {
  const cells = { cellWidth: width / count, cellHeight: height, strideX: width, strideY: height };
  return { panels: 1, across: 1, rows: 1, columns: count, x, y, ...cells };
}
