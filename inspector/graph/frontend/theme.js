// Colours, derived from the page's own. Red means failure and nothing else.

const HUES = [
  [[59, 118, 214], ["convolution"]],
  [
    [133, 96, 208],
    ["matrix", "recurrent", "training"],
  ],
  [[222, 150, 40], ["activation"]],
  [
    [24, 158, 150],
    ["pooling", "resize", "reduction"],
  ],
  [
    [70, 178, 226],
    ["normalisation", "quantisation"],
  ],
  [[160, 160, 60], ["elementwise"]],
  [
    [196, 112, 184],
    ["movement", "indexing", "detection"],
  ],
  [
    [158, 128, 100],
    ["shape", "create", "control"],
  ],
];
const FAMILY_HUE = new Map(HUES.flatMap(([hue, families]) => families.map((family) => [family, hue])));
const GREY = [128, 136, 150];
const HEAT_RAMP = [
  [253, 240, 178],
  [126, 204, 186],
  [44, 130, 186],
  [40, 44, 128],
];

const mix = (from, to, share) => from.map((value, i) => Math.round(value + (to[i] - value) * share));
const css = (colour) => `rgb(${colour})`;
const isDark = ([red, green, blue]) => 0.3 * red + 0.59 * green + 0.11 * blue < 140;

export function readTheme(element) {
  const style = getComputedStyle(element);
  const channels = (colour) =>
    colour
      .match(/[\d.]+/g)
      .slice(0, 3)
      .map(Number);
  const paper = channels(style.backgroundColor);
  const ink = channels(style.color);
  const dark = isDark(paper);
  const shade = (share) => css(mix(paper, ink, share));
  const tint = (hue) => ({
    solid: css(hue),
    fill: css(mix(paper, hue, dark ? 0.2 : 0.11)),
    border: css(mix(paper, hue, dark ? 0.62 : 0.55)),
    ink: css(ink),
    muted: shade(0.74),
  });
  const tints = new Map([...FAMILY_HUE].map(([family, hue]) => [family, tint(hue)]));
  const plain = tint(GREY);
  // The greatest values stand out most from the page.
  const ramp = dark ? HEAT_RAMP.toReversed() : HEAT_RAMP;
  const heat = Array.from({ length: 256 }, (_, level) => {
    const position = (level / 256) * (ramp.length - 1);
    const colour = mix(ramp[Math.floor(position)], ramp[Math.floor(position) + 1], position % 1);
    const text = isDark(colour) ? "#fff" : "#14161c";
    return { solid: css(colour), fill: css(colour), border: css(mix(colour, ink, 0.3)), ink: text, muted: text };
  });
  return {
    signature: `${paper} ${ink} ${style.fontFamily}`,
    font: style.fontFamily,
    paper: css(paper),
    ink: css(ink),
    muted: shade(0.7),
    edge: shade(0.48),
    faint: shade(0.18),
    frames: [shade(0.055), shade(0.025)], // by depth, in turn
    accent: dark ? "#7db4ff" : "#1257d0",
    failure: dark ? "#ff6660" : "#d42a2a",
    warning: "#f2b01e",
    done: dark ? "#5fb8c4" : "#2f8794",
    failed: tint([232, 56, 52]),
    family: (family) => tints.get(family) ?? plain,
    plain,
    heat,
    heatGradient: `linear-gradient(to right, ${ramp.map(css)})`,
  };
}
