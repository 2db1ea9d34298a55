// Every mark has a shape of its own, so none depends on colour.

export const MARK_WORDS = {
  failed: "failed",
  warning: "has a warning",
  blocked: "blocked by an earlier error",
  deferred: "deferred until a run",
  unverified: "unverified",
  edited: "edited",
  executed: "executed",
  breakpoint: "breakpoint",
  current: "the current step",
};
export const MARKS = Object.keys(MARK_WORDS);

export const DISC = "M-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0";
const badge = (glyph, fill, ink, outline = DISC) => ({ glyph, fill, ink, outline });
export const BADGES = {
  failed: badge("M-2.7-2.7 2.7 2.7M2.7-2.7-2.7 2.7", "failure", "paper"),
  warning: badge("M0-2.6V1M0 3.7v.1", "warning", null, "M0-8 8 6.5H-8Z"),
  blocked: badge("M-3.4 0h6.8", "muted", "paper"),
  deferred: badge("M0-3.6V0l2.6 1.7", "paper", "ink"),
  unverified: badge("M-2.1-1.9a2.1 2.1 0 1 1 3.2 1.8Q0 .5 0 1.2M0 3.8v.1", "paper", "ink"),
  edited: badge("M-3.3 3.3l.6-2.3 4.3-4.3 1.7 1.7-4.3 4.3Z", "accent", "paper", "M-6.5-6.5h13v13h-13Z"),
  executed: badge("M-3.1.2l2.2 2.3 4-4.7", "done", "paper"),
};
const BREAKPOINT = "M0-7 7 0 0 7-7 0Z";
export const CURRENT = "M-11-8 0 0-11 8Z";

export function paintMarks(surface, theme, marks, left, top, width, height) {
  const stamp = (x, y, outline, fill, glyph, ink) =>
    surface.group({ x, y }, () => {
      const hollow = fill === theme.paper;
      surface.path(outline, { stroke: hollow ? theme.muted : theme.paper, width: hollow ? 2 : 2.5 });
      surface.path(outline, { fill });
      if (glyph) surface.path(glyph, { stroke: ink, width: 1.5 });
    });
  let x = left + width - 5;
  for (const mark of marks) {
    if (mark === "breakpoint") stamp(left + 2, top + 1, BREAKPOINT, theme.ink);
    else if (mark === "current") stamp(left - 4, top + height / 2, CURRENT, theme.accent);
    else {
      const { outline, fill, glyph, ink } = BADGES[mark];
      stamp(x, top, outline, theme[fill], glyph, theme[ink] ?? "#2b2100");
      x -= 17;
    }
  }
}
