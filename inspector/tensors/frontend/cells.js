// Reads what Python packed. A cell is known by its position in the flat (panel, row, column) buffers.

const ARRAYS = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
};

// The bit of each mark. Python sends them with every row.
export const MARK = {};

export function unpack(bytes) {
  const length = new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  const row = JSON.parse(new TextDecoder().decode(bytes.subarray(4, 4 + length)));
  Object.assign(MARK, row.markBits);
  for (const drawing of row.cards) {
    for (const [name, [dtype, offset, size]] of Object.entries(drawing.buffers)) {
      const start = bytes.byteOffset + 4 + length + drawing.start + offset;
      drawing[name] = new ARRAYS[dtype](bytes.buffer.slice(start, start + size));
    }
  }
  return row;
}

export const hasMark = (drawing, position, mark) => Boolean(drawing.marks && drawing.marks[position] & mark);

export function axisIndex(drawing, axis, place) {
  const [start, step] = drawing.spans[axis];
  return start + step * place;
}

function axisOrder({ spans, rows, columns }) {
  const plane = [rows, columns].filter((axis) => axis !== null);
  return [...spans.keys()].filter((axis) => !plane.includes(axis)).concat(plane);
}

export function cellAt(drawing, position) {
  const cell = [];
  for (const axis of axisOrder(drawing).reverse()) {
    const count = drawing.spans[axis][2];
    cell[axis] = axisIndex(drawing, axis, position % count);
    position = Math.floor(position / count);
  }
  return cell;
}

export function positionOf(drawing, cell) {
  let position = 0;
  for (const axis of axisOrder(drawing)) {
    const [start, step, count] = drawing.spans[axis];
    const place = Math.floor((cell[axis] - start) / step);
    if (place < 0 || place >= count) return null;
    position = position * count + place;
  }
  return position;
}

// The shortest text that reads back as exactly the stored value.
function exactText({ values, boolean }, position) {
  const value = values[position];
  if (boolean) return String(Boolean(value));
  if (values instanceof Float32Array && Number.isFinite(value)) {
    for (let digits = 1; digits <= 9; digits++) {
      const short = Number(value.toPrecision(digits));
      if (Math.fround(short) === value) return String(short);
    }
  }
  return String(value);
}

export function describeCell(drawing, position) {
  const cell = cellAt(drawing, position);
  const index = drawing.names.length
    ? cell.map((i, axis) => `${drawing.names[axis]}=${i}`).join(" ")
    : `[${cell.join(", ")}]`;
  const hatched = hasMark(drawing, position, MARK.hatched);
  if (hasMark(drawing, position, MARK.absent)) return `${index}\n${hatched ? "padding" : "outside the tensor"}`;
  return `${index}\n${exactText(drawing, position)}${hatched ? " (padding)" : ""}`;
}

// A picture draws its channels on top of each other, so one spot holds several cells.
export function layersAt({ view, size: [panels, rows, columns] }, position) {
  return view === "picture"
    ? Array.from({ length: panels }, (_, panel) => position + panel * rows * columns)
    : [position];
}

export function channelsOf(colour) {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

export const mix = (from, to, share) => from.map((channel, i) => Math.round(channel + (to[i] - channel) * share));

// From a value to one of 256 steps. Halving keeps the widest float64 range finite.
function leveller({ low, high }) {
  const span = high / 2 - low / 2;
  return (value) => (span ? Math.max(0, Math.min(255, Math.round(((value / 2 - low / 2) / span) * 255))) : 128);
}

function colourer(scale, look) {
  const stops = scale.stops[look.theme].map(channelsOf);
  const level = leveller(scale);
  const table = Array.from({ length: 256 }, (_, step) => {
    const place = (step / 255) * (stops.length - 1);
    const stop = Math.min(Math.floor(place), stops.length - 2);
    return mix(stops[stop], stops[stop + 1], place - stop);
  });
  return (value) => table[level(value)];
}

// From a position to its [red, green, blue], before any dimming.
export function cellColourer(drawing, look) {
  const { values, tints, view, size } = drawing;
  const byValue = colourer(drawing.scale, look);
  const byIdentity = tints && colourer(drawing.tintScale, look);
  const level = leveller(drawing.scale);
  const layer = size[1] * size[2];
  const fault = (value) => (Number.isNaN(value) ? look.nan : look.infinity);
  return (position) => {
    if (hasMark(drawing, position, MARK.absent))
      return hasMark(drawing, position, MARK.hatched) ? look.blank : look.paper;
    const value = Number(values[position]);
    if (!Number.isFinite(value)) return fault(value);
    if (tints) return tints[position] < 0 ? look.blank : byIdentity(tints[position]);
    if (view !== "picture" || size[0] === 1) return byValue(value);
    const pixel = [value, Number(values[position + layer]), Number(values[position + 2 * layer])];
    return pixel.every(Number.isFinite) ? pixel.map(level) : fault(pixel.find((part) => !Number.isFinite(part)));
  };
}
