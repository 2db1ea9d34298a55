// Shares the workbench between its panes, with no rerun: dividers set CSS variables, and page.css does the rest.

const root = document.documentElement;
const KEY_STEP = 0.02;
// A share is of the workbench's width or height.
const DIVIDERS = {
  graph: { start: "left", size: "width", pointer: "clientX", keys: ["ArrowLeft", "ArrowRight"] },
  inspector: { start: "top", size: "height", pointer: "clientY", keys: ["ArrowUp", "ArrowDown"] },
};
const [LEAST, MOST] = [0.15, 0.75];

const storageKey = (name) => `sporescope-${name}`;
const workbench = () => document.querySelector(".st-key-workbench").getBoundingClientRect();

// Null gives the pane its default size again.
function setShare(pane, wanted) {
  root.toggleAttribute(`data-${pane}-dragged`, wanted !== null);
  if (wanted === null) return localStorage.removeItem(storageKey(pane));
  const share = Math.max(LEAST, Math.min(MOST, wanted));
  root.style.setProperty(`--${pane}-share`, share);
  localStorage.setItem(storageKey(pane), share);
}

function shareAt(pane, position) {
  const { start, size } = DIVIDERS[pane];
  return (position - workbench()[start]) / workbench()[size];
}

export const enlarged = () => root.dataset.enlarged ?? "";

// "" restores the panes.
export function enlarge(pane) {
  root.dataset.enlarged = pane;
  sessionStorage.setItem(storageKey("enlarged"), pane === "graph" ? pane : "");
}

// For Escape. Gives whether there was anything to restore.
export function restore() {
  if (!enlarged()) return false;
  enlarge("");
  return true;
}

document.addEventListener("pointerdown", (event) => {
  const { target } = event;
  const pane = target.dataset?.divider;
  if (!pane) return;
  event.preventDefault();
  target.setPointerCapture(event.pointerId);
  const { start, pointer } = DIVIDERS[pane];
  const grip = event[pointer] - target.getBoundingClientRect()[start];
  target.onpointermove = (moved) => setShare(pane, shareAt(pane, moved[pointer] - grip));
  target.onlostpointercapture = () => {
    target.onpointermove = null;
  };
});

document.addEventListener(
  "dblclick",
  ({ target }) => target.dataset?.divider && setShare(target.dataset.divider, null),
);

// Captured, since the stepper has the same keys.
addEventListener(
  "keydown",
  (event) => {
    const pane = event.target.dataset?.divider;
    if (!pane) return;
    const { start, keys } = DIVIDERS[pane];
    if (event.key !== "Enter" && !keys.includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    const now = shareAt(pane, event.target.getBoundingClientRect()[start]);
    setShare(pane, event.key === "Enter" ? null : now + (event.key === keys[0] ? -KEY_STEP : KEY_STEP));
  },
  true,
);

document.addEventListener("click", (event) => {
  const pane = event.composedPath().find((element) => element.dataset?.enlarge)?.dataset.enlarge;
  if (pane) enlarge(enlarged() === pane ? "" : pane);
});

for (const pane of Object.keys(DIVIDERS)) setShare(pane, Number(localStorage.getItem(storageKey(pane))) || null);
enlarge(sessionStorage.getItem(storageKey("enlarged")) ?? "");
