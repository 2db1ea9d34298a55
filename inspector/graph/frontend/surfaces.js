// What the painters draw on: a canvas, or an SVG document. A path is SVG path data for both.

export const rounded = (x, y, width, height, radius) => {
  const arc = (dx, dy) => `a${radius} ${radius} 0 0 1 ${dx * radius} ${dy * radius}`;
  const [across, down] = [width - 2 * radius, height - 2 * radius];
  return `M${x + radius} ${y}h${across}${arc(1, 1)}v${down}${arc(-1, 1)}h${-across}${arc(-1, -1)}v${-down}${arc(1, -1)}z`;
};

const RULER = new OffscreenCanvas(1, 1).getContext("2d");

export function widthOf(text, font) {
  RULER.font = font;
  return RULER.measureText(text).width;
}

export function onPath(path, x, y, slack) {
  RULER.lineWidth = 2 * slack;
  return RULER.isPointInStroke(new Path2D(path), x, y);
}

export class CanvasSurface {
  constructor(context) {
    this.context = Object.assign(context, { lineCap: "round", lineJoin: "round", textBaseline: "middle" });
  }

  path(data, { fill, stroke, width = 1, dash = [] }) {
    const [{ context }, path] = [this, new Path2D(data)];
    if (fill) {
      context.fillStyle = fill;
      context.fill(path);
    }
    if (stroke) {
      Object.assign(context, { strokeStyle: stroke, lineWidth: width }).setLineDash(dash);
      context.stroke(path);
    }
  }

  text(text, x, y, { font, fill, align, room }) {
    Object.assign(this.context, { font, fillStyle: fill, textAlign: align }).fillText(text, x, y, room);
  }

  group({ x = 0, y = 0, scaleX = 1, scaleY = 1, opacity = 1 }, paint) {
    const { context } = this;
    context.save();
    context.transform(scaleX, 0, 0, scaleY, x, y);
    context.globalAlpha *= opacity;
    paint();
    context.restore();
  }
}

const ANCHORS = { left: "start", center: "middle", right: "end" };

// Built as elements, so a model's text can only become text.
export class SvgSurface {
  constructor(left, top, width, height) {
    const attributes = { width, height, viewBox: `${left} ${top} ${width} ${height}` };
    this.root = this.add("svg", { ...attributes, "stroke-linecap": "round", "stroke-linejoin": "round" });
    this.parent = this.root;
  }

  add(name, attributes) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) if (value) element.setAttribute(key, value);
    this.parent?.append(element);
    return element;
  }

  path(d, { fill = "none", stroke, width = 1, dash = [] }) {
    if (d) this.add("path", { d, fill, stroke, "stroke-width": stroke && width, "stroke-dasharray": dash.join(" ") });
  }

  text(text, x, y, { font, fill, align, room }) {
    const condensed = widthOf(text, font) > room && { textLength: room, lengthAdjust: "spacingAndGlyphs" };
    const placed = { x, y, "text-anchor": ANCHORS[align], "dominant-baseline": "central" };
    // XML has no way to write control characters.
    this.add("text", { ...placed, ...condensed, fill, style: `font: ${font}` }).textContent = text.replace(
      /[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu,
      "\uFFFD",
    );
  }

  group({ x = 0, y = 0, scaleX = 1, scaleY = 1, opacity = 1 }, paint) {
    const outer = this.parent;
    this.parent = this.add("g", { transform: `matrix(${scaleX} 0 0 ${scaleY} ${x} ${y})`, opacity });
    paint();
    this.parent = outer;
  }
}
