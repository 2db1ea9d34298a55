// Paints bars and histograms. Each returns its layout, for hovers and clicks.

import { axisIndex, cellColourer, hasMark, MARK, mix } from "./cells.js";
import { cellCorner, DIGIT_WIDTH, strip } from "./layout.js";
import { css, dimmer, paintOutlines, smallPrint, write } from "./paint.js";

function paintBaseline(pen, look, layout, level, ends) {
  pen.fillStyle = css(mix(look.paper, look.ink, 0.3));
  pen.fillRect(layout.x, level, layout.strideX, 1);
  const y = layout.y + layout.cellHeight + look.small / 2 + 4;
  write(pen, ends[0], layout.x, y, smallPrint(look, "left"));
  write(pen, ends[1], layout.x + layout.strideX, y, smallPrint(look, "right"));
}

function fillBar(pen, layout, position, top, height) {
  const gap = layout.cellWidth > 3 ? layout.cellWidth * 0.16 : 0;
  pen.fillRect(cellCorner(layout, position)[0] + gap / 2, top, Math.max(layout.cellWidth - gap, 1), height);
}

export function paintHistogram(pen, { heights, ends }, look, width, height) {
  const layout = strip(heights.length, 0, 0, width, height - look.small - 5);
  pen.fillStyle = css(look.positive);
  for (const [bin, share] of heights.entries()) {
    fillBar(pen, layout, bin, layout.cellHeight, share && -Math.max(1, share * layout.cellHeight));
  }
  paintBaseline(pen, look, layout, layout.cellHeight, ends);
  return layout;
}

export function paintBars(pen, drawing, look, width, height) {
  const {
    values,
    range: [low, high],
    columns,
  } = drawing;
  const line = look.small * 1.6;
  const top = drawing.top.slice(0, Math.floor((height * 0.58) / line));
  paintTopClasses(pen, drawing, top, look, width, line);
  const y = top.length ? top.length * line + 8 : 0;
  const layout = strip(values.length, 0, y, width, height - y - look.small - 5);
  const level = (value) => y + layout.cellHeight * (high > low ? (high / 2 - value / 2) / (high / 2 - low / 2) : 1);
  const byCell = cellColourer(drawing, look);
  const colourOf = dimmer(drawing, look, (position) => {
    const plain =
      Number.isFinite(Number(values[position])) && !drawing.tints && !hasMark(drawing, position, MARK.absent);
    return plain ? (values[position] < 0 ? look.negative : look.positive) : byCell(position);
  });
  for (let position = 0; position < values.length; position++) {
    const value = Number(values[position]);
    pen.fillStyle = css(colourOf(position));
    if (!Number.isFinite(value) || hasMark(drawing, position, MARK.absent))
      fillBar(pen, layout, position, y, layout.cellHeight);
    else fillBar(pen, layout, position, level(0), level(value) - level(0));
  }
  paintBaseline(
    pen,
    look,
    layout,
    level(0),
    [0, values.length - 1].map((place) => axisIndex(drawing, columns, place)),
  );
  paintOutlines(pen, drawing, layout, look, layout.cellWidth >= 9);
  return layout;
}

function paintTopClasses(pen, drawing, top, look, width, line) {
  const [low, high] = drawing.range;
  top.forEach(({ index, label, text }, rank) => {
    const y = rank * line;
    const share =
      (Number(drawing.values[(index - drawing.spans[drawing.columns][0]) / drawing.spans[drawing.columns][1]]) - low) /
      (high - low);
    pen.fillStyle = css(mix(look.paper, look.positive, rank ? 0.2 : 0.4));
    pen.fillRect(0, y, Math.max(2, width * (share || 0)), line - 2);
    const style = { size: look.small + 1, font: look.font, colour: css(look.ink), weight: rank ? 400 : 700 };
    const fits = Math.floor(width / style.size / DIGIT_WIDTH) - text.length;
    write(pen, label.length > fits ? `${label.slice(0, fits - 1)}…` : label, 5, y + line / 2 - 1, {
      ...style,
      align: "left",
    });
    write(pen, text, width - 4, y + line / 2 - 1, { ...style, align: "right" });
  });
}
