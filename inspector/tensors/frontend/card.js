// One card: its words, its controls and its canvas. Text is only ever set as text.

import { cellAt, describeCell, hasMark, layersAt, MARK, positionOf } from "./cells.js";
import { paintBars, paintHistogram } from "./charts.js";
import { arrange, cellCorner, positionUnder, SMALLEST_NUMBER, widthNeeded } from "./layout.js";
import { paintPanels } from "./paint.js";

export const PLOT_MARGIN = 3; // Room for outlines.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function menu(label, options, chosen, onChoose) {
  const entries = options.map(([value, name]) => new Option(name, value, false, value === chosen));
  return element(
    "select",
    { ariaLabel: label, title: label, onchange: (event) => onChoose(options[event.target.selectedIndex][0]) },
    ...entries,
  );
}

export class TensorCard {
  constructor(row, index, drawing) {
    Object.assign(this, { row, index, drawing });
    const { title, subtitle, views, view, message } = drawing;
    this.canvas = element("canvas", { role: "img", ariaLabel: `${title}, ${subtitle}` });
    this.cursor = element("div", { className: "cursor", hidden: true });
    this.plot = element(
      "div",
      { className: "plot" },
      ...(message ? [element("p", {}, message)] : [this.canvas, this.cursor]),
    );
    this.ramp = element("i", { className: "ramp" });
    this.element = element(
      "section",
      { className: message ? "card empty" : "card" },
      element(
        "header",
        {},
        element("b", { title }, element("bdi", {}, title)),
        views?.length > 1 && menu("View", views, view, (to) => this.choose({ view: to })),
        row.enlargeable &&
          !message &&
          element("button", {
            className: "enlarge",
            ariaLabel: "Enlarge or restore the tensor",
            title: "Enlarge or restore the tensor",
            onclick: () => row.toggleEnlarged(index),
          }),
      ),
      element("div", { className: "subtitle", title: subtitle }, subtitle),
      this.controls(),
      this.plot,
      this.footer(),
    );
    Object.assign(this.element.dataset, { card: index, view });
    this.element.tensor = this.hook();
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerleave = () => this.unhover();
    this.canvas.onpointerup = (event) => event.button === 0 && this.click(event); // Unlike a click, it has fractional coordinates.
  }

  controls() {
    const { axisChoices, steppers = [], rows, columns } = this.drawing;
    const controls = steppers.map((stepper) => this.stepper(stepper));
    if (axisChoices?.length > 2) {
      // Choosing the other menu's axis swaps the two.
      const setRows = (axis) => this.choose({ rows: axis, columns: axis === columns ? rows : columns });
      const setColumns = (axis) => this.choose({ columns: axis, rows: axis === rows ? columns : rows });
      controls.unshift(
        element(
          "span",
          {},
          menu("Rows", axisChoices, rows, setRows),
          "×",
          menu("Columns", axisChoices, columns, setColumns),
        ),
      );
    }
    return controls.length > 0 && element("div", { className: "controls" }, ...controls);
  }

  stepper({ axis, name, value, min, max, count }) {
    const move = (to) =>
      this.choose({ starts: this.starts().with(axis, Math.max(min, Math.min(max, Math.round(to) || 0))) });
    const button = (sign, label, to) =>
      element("button", { ariaLabel: `${label} ${name}`, onclick: () => move(to) }, sign);
    const input = element("input", {
      type: "number",
      ariaLabel: `${name} index`,
      min,
      max,
      value,
      onchange: () => move(input.valueAsNumber),
    });
    input.style.width = `${String(max).length + 1}ch`;
    return element("span", {}, name, button("‹", "Previous", value - count), input, button("›", "Next", value + count));
  }

  footer() {
    const { statistics, legend, note } = this.drawing;
    if (!statistics) return null;
    const key = legend && element("span", {}, legend[0], this.ramp, legend[1]);
    const figure = ([name, value, className]) => element("span", { className }, `${name} `, element("b", {}, value));
    const figures = statistics.map((group) => element("span", { className: "group" }, ...group.map(figure)));
    const remarks = (key || note) && element("div", { className: "remarks" }, key, note && element("em", {}, note));
    return element("footer", {}, remarks, element("div", {}, ...figures));
  }

  starts() {
    return (this.drawing.spans ?? []).map(([start]) => start);
  }

  send(event, details) {
    this.row.send(event, { card: this.index, shape: this.drawing.shape, ...details });
  }

  choose(change) {
    const { view, rows, columns, focus } = this.drawing;
    const plane = view === "slice" && !change.view ? { rows, columns } : { rows: null, columns: null };
    this.send("choice", { view, ...plane, starts: this.starts(), focus: change.view ? null : focus, ...change });
  }

  plotSize() {
    return [this.plot.clientWidth - 2 * PLOT_MARGIN, this.plot.clientHeight - 2 * PLOT_MARGIN];
  }

  // The plot's [least, comfortable] width.
  need(look) {
    const { texts, view, message } = this.drawing;
    const height = this.plotSize()[1];
    if (message) return [0, look.small * 13];
    if (texts)
      return [SMALLEST_NUMBER * 2, look.cell * 0.75].map((cell) => widthNeeded(this.drawing, look, height, cell));
    return [0, { picture: height, bars: look.small * 18 }[view] ?? look.small * 26];
  }

  arrange(look, largestCell) {
    return arrange(this.drawing, look, ...this.plotSize(), largestCell);
  }

  paint(look, largestNumbered) {
    const { drawing, canvas } = this;
    const [width, height] = this.plotSize();
    const state = JSON.stringify([width, height, look, largestNumbered]);
    if (state === this.painted || width <= 0 || height <= 0) return;
    this.painted = state;
    if (!drawing.message) {
      const [outerWidth, outerHeight] = [width, height].map((side) => side + 2 * PLOT_MARGIN);
      Object.assign(canvas, {
        width: Math.round(outerWidth * look.ratio),
        height: Math.round(outerHeight * look.ratio),
      });
      Object.assign(canvas.style, { width: `${outerWidth}px`, height: `${outerHeight}px` });
      const pen = canvas.getContext("2d");
      pen.scale(look.ratio, look.ratio);
      if (drawing.view === "histogram" || drawing.view === "bars") {
        pen.translate(PLOT_MARGIN, PLOT_MARGIN);
        this.layout = inset((drawing.view === "bars" ? paintBars : paintHistogram)(pen, drawing, look, width, height));
      } else {
        this.layout = inset(this.arrange(look, drawing.texts ? largestNumbered : look.cell));
        this.numbered = paintPanels(pen, drawing, this.layout, look);
        this.ramp.style.background = `linear-gradient(to right, ${drawing.scale.stops[look.theme]})`;
      }
    }
    Object.assign(this.element.dataset, { drawn: drawing.stamp, theme: look.theme });
  }

  positionAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return this.layout ? positionUnder(this.layout, clientX - left, clientY - top) : null;
  }

  isClickable(position) {
    return (
      this.row.clickable &&
      position !== null &&
      Boolean(this.drawing.values) &&
      !hasMark(this.drawing, position, MARK.absent)
    );
  }

  hover(event) {
    const { drawing, layout } = this;
    const position = this.positionAt(event);
    this.canvas.style.cursor = this.isClickable(position) ? "pointer" : "";
    if (position === null) return this.unhover();
    const [x, y] = cellCorner(layout, position);
    Object.assign(this.cursor.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${layout.cellWidth}px`,
      height: `${layout.cellHeight}px`,
    });
    this.cursor.hidden = false;
    const lines = drawing.tips
      ? [drawing.tips[position]]
      : layersAt(drawing, position).map((layer) => describeCell(drawing, layer));
    this.row.showTip(lines.length > 1 ? lines.map((line) => line.replace("\n", "  ")).join("\n") : lines[0], event);
  }

  unhover() {
    this.cursor.hidden = this.row.tip.hidden = true;
  }

  click(event) {
    const position = this.positionAt(event);
    if (this.isClickable(position)) this.send("click", { cell: cellAt(this.drawing, position) });
  }

  // What is on the canvas, for browser tests.
  hook() {
    const { drawing } = this;
    const marked = (mark) =>
      [...(drawing.marks?.keys() ?? [])].filter((at) => drawing.marks[at] & mark).map((at) => cellAt(drawing, at));
    return Object.freeze({
      numbers: () =>
        this.numbered ? drawing.texts.flatMap((text, at) => (text ? [[cellAt(drawing, at), text]] : [])) : [],
      cells: (mark) => marked(MARK[mark]),
      lit: () => marked(MARK.lit),
      position: (cell) => {
        const position = drawing.values ? positionOf(drawing, cell) : null;
        if (position === null) return null;
        const [[x, y], { left, top }] = [cellCorner(this.layout, position), this.canvas.getBoundingClientRect()];
        return { x: left + x + this.layout.cellWidth / 2, y: top + y + this.layout.cellHeight / 2 };
      },
    });
  }
}

const inset = (layout) => ({ ...layout, x: layout.x + PLOT_MARGIN, y: layout.y + PLOT_MARGIN });
