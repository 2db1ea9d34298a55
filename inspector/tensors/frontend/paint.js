// Paints panels of cells with their numbers, indices and outlines.

import { axisIndex, cellColourer, hasMark, layersAt, MARK, mix } from "./cells.js";
import { cellCorner, DIGIT_WIDTH, SMALLEST_NUMBER } from "./layout.js";

export const css = (channels) => `rgb(${channels})`;
export const lightness = ([red, green, blue]) =>
  0.2126 * (red / 255) ** 2.2 + 0.7152 * (green / 255) ** 2.2 + 0.0722 * (blue / 255) ** 2.2;

export function write(pen, text, x, y, { size, font, colour, align = "center", weight = 400 }) {
  Object.assign(pen, {
    font: `${weight} ${size}px ${font}`,
    fillStyle: colour,
    textAlign: align,
    textBaseline: "middle",
  });
  pen.fillText(text, x, y);
}

export const smallPrint = (look, align) => ({ size: look.small, font: look.font, colour: css(look.faint), align });

export function dimmer(drawing, look, colourOf) {
  if (!drawing.dims) return colourOf;
  const lit = (position) => layersAt(drawing, position).some((layer) => hasMark(drawing, layer, MARK.lit));
  return (position) =>
    lit(position) ? colourOf(position) : mix(colourOf(position), look.paper, drawing.texts ? 0.76 : 0.55);
}

// Returns whether the numbers fitted.
export function paintPanels(pen, drawing, layout, look) {
  const colourOf = dimmer(drawing, look, cellColourer(drawing, look));
  const roomy = Math.min(layout.cellWidth, layout.cellHeight) >= 9;
  const fontSize = Math.min(
    layout.cellHeight * 0.62,
    (layout.cellWidth - 3) / layout.digits / DIGIT_WIDTH,
    look.number,
  );
  const numbered = Boolean(drawing.texts) && fontSize >= SMALLEST_NUMBER - 1;
  if (roomy) paintCells(pen, drawing, layout, look, colourOf, numbered && fontSize);
  else paintPixels(pen, layout, colourOf);
  if (drawing.texts) paintIndices(pen, drawing, layout, look);
  paintOutlines(pen, drawing, layout, look, roomy);
  return numbered;
}

function paintCells(pen, drawing, layout, look, colourOf, fontSize) {
  const gap = drawing.view === "picture" ? -0.5 : layout.cellHeight > 24 ? 2 : 1;
  const [width, height] = [layout.cellWidth - gap, layout.cellHeight - gap];
  for (let position = 0; position < layout.panels * layout.rows * layout.columns; position++) {
    const [x, y] = cellCorner(layout, position).map((at) => at + gap / 2);
    const colour = colourOf(position);
    const hatched = hasMark(drawing, position, MARK.hatched);
    const dimmed = drawing.dims && !hasMark(drawing, position, MARK.lit);
    pen.beginPath();
    pen.roundRect(x, y, width, height, drawing.texts ? height / 10 : 0);
    pen.fillStyle = css(colour);
    pen.fill();
    if (hatched) hatch(pen, x, y, width, height, css(mix(colour, look.ink, dimmed ? 0.12 : 0.26)));
    else if (hasMark(drawing, position, MARK.absent)) {
      Object.assign(pen, { strokeStyle: css(look.blank), lineWidth: 1 }).stroke();
      write(pen, "×", x + width / 2, y + height / 2, { size: height * 0.6, font: look.font, colour: look.window });
    }
    if (!fontSize) continue;
    const ink = dimmed ? look.faint : lightness(colour) > 0.19 ? [10, 14, 20] : [255, 255, 255];
    const style = { size: fontSize, font: look.font, colour: css(ink), weight: dimmed ? 400 : 600 };
    write(pen, drawing.texts[position], x + width / 2, y + height / 2 + fontSize * 0.05, style);
  }
}

function hatch(pen, x, y, width, height, colour) {
  pen.save();
  pen.clip();
  pen.beginPath();
  for (let along = -height; along < width; along += 6) {
    pen.moveTo(x + along, y + height);
    pen.lineTo(x + along + height, y);
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1 }).stroke();
  pen.restore();
}

// Cells too small to outline are written as image data.
function paintPixels(pen, layout, colourOf) {
  const { rows, columns } = layout;
  const ratio = pen.getTransform().a;
  const [width, height] = [layout.cellWidth * columns, layout.cellHeight * rows].map((side) =>
    Math.max(1, Math.floor(side * ratio)),
  );
  const image = pen.createImageData(pen.canvas.width, pen.canvas.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let first = 0; first < layout.panels * rows * columns; first += rows * columns) {
    const [left, top] = cellCorner(layout, first).map((at) => Math.round(at * ratio));
    for (let y = 0; y < height; y++) {
      const row = first + Math.floor(((y + 0.5) * rows) / height) * columns;
      for (let x = 0; x < width; x++) {
        const colour = colourOf(row + Math.floor(((x + 0.5) * columns) / width));
        pixels[(top + y) * image.width + left + x] = 0xff000000 | (colour[2] << 16) | (colour[1] << 8) | colour[0];
      }
    }
  }
  pen.putImageData(image, 0, 0);
}

function paintIndices(pen, drawing, layout, look) {
  const { rows, columns, cellWidth, cellHeight, across } = layout;
  const everyColumn = Math.ceil((look.small * (columns > 10 ? 1.4 : 0.8)) / cellWidth);
  const everyRow = Math.ceil(look.small / cellHeight);
  const heading = { ...smallPrint(look), colour: css(look.ink), weight: 600 };
  for (let panel = 0; panel < layout.panels; panel++) {
    const [x, y] = cellCorner(layout, panel * rows * columns);
    if (layout.label && layout.labelWidth * 0.85 <= layout.strideX) {
      const above = panel < across && drawing.columns !== null ? look.small + 2 : 0;
      write(pen, drawing.panelLabels[panel], x + 1, y - above - look.small / 2 - 2, { ...heading, align: "left" });
    }
    for (let column = 0; drawing.columns !== null && panel < across && column < columns; column += everyColumn) {
      write(
        pen,
        axisIndex(drawing, drawing.columns, column),
        x + (column + 0.5) * cellWidth,
        y - look.small / 2 - 2,
        smallPrint(look),
      );
    }
    for (let row = 0; drawing.rows !== null && panel % across === 0 && row < rows; row += everyRow) {
      write(pen, axisIndex(drawing, drawing.rows, row), x - 4, y + (row + 0.5) * cellHeight, smallPrint(look, "right"));
    }
  }
  write(pen, layout.corner, layout.x - 2, layout.y - look.small / 2 - 2, smallPrint(look, "right"));
}

export function paintOutlines(pen, drawing, layout, look, roomy) {
  if (!drawing.marks) return;
  const weight = roomy ? look.small / 5 : 1.25;
  const outlines = [
    [MARK.window, look.window, roomy ? weight * 1.2 : 2],
    [MARK.lit, roomy ? css(look.ink) : look.picked, weight * 0.9],
    [MARK.picked, look.picked, roomy ? weight * 1.4 : 2],
  ];
  if (!roomy) outlines.unshift([MARK.nonfinite, css(look.nan), 2]);
  for (const [mark, colour, width] of outlines) {
    const path = roomy ? borderPath(drawing, layout, mark) : boxPath(drawing, layout, mark);
    Object.assign(pen, {
      lineCap: "round",
      lineJoin: "round",
      strokeStyle: css(look.paper),
      lineWidth: width + weight * (mark === MARK.picked ? 2 : 1),
    }).stroke(path);
    Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke(path);
  }
}

// The edges between marked cells and the others.
function borderPath({ marks }, layout, mark) {
  const { rows, columns, cellWidth, cellHeight } = layout;
  const path = new Path2D();
  for (let position = 0; position < marks.length; position++) {
    if (!(marks[position] & mark)) continue;
    const [x, y] = cellCorner(layout, position);
    const [row, column] = [Math.floor(position / columns) % rows, position % columns];
    const edge = (outermost, neighbour, left, top, right, bottom) => {
      if (!outermost && marks[position + neighbour] & mark) return;
      path.moveTo(x + left, y + top);
      path.lineTo(x + right, y + bottom);
    };
    edge(row === 0, -columns, 0, 0, cellWidth, 0);
    edge(row === rows - 1, columns, 0, cellHeight, cellWidth, cellHeight);
    edge(column === 0, -1, 0, 0, 0, cellHeight);
    edge(column === columns - 1, 1, cellWidth, 0, cellWidth, cellHeight);
  }
  return path;
}

// A box round each panel's marked cells, large enough to see however small they are.
function boxPath({ marks }, layout, mark) {
  const perPanel = layout.rows * layout.columns;
  const path = new Path2D();
  for (let first = 0; first < marks.length; first += perPanel) {
    let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
    for (let position = first; position < first + perPanel; position++) {
      if (!(marks[position] & mark)) continue;
      const [x, y] = cellCorner(layout, position);
      [left, top] = [Math.min(left, x), Math.min(top, y)];
      [right, bottom] = [Math.max(right, x + layout.cellWidth), Math.max(bottom, y + layout.cellHeight)];
    }
    if (left === Infinity) continue;
    const least = mark === MARK.picked ? 8 : 4;
    const [width, height] = [Math.max(right - left, least), Math.max(bottom - top, least)];
    path.rect((left + right - width) / 2, (top + bottom - height) / 2, width, height);
  }
  return path;
}
