// A key presses the button that names it in `data-shortcut`. While a dialog is open, only its buttons count.

import { send } from "./outbox.js";
import { restore } from "./room.js";

const DIALOG = '[data-testid="stDialog"]';
const EVENT_PROGRESS = ".st-key-progress-event";
const JOB_PROGRESS = ".st-key-progress-job";
const CLOSE_DIALOG = '["dialog", ""]';
const panes = new Set();

export const listenFor = (pane) => panes.add(pane);

// What has the key to itself, if anything does. Escape stops long work before it closes a dialog.
function ownerOf(shortcut) {
  const dialog = document.querySelector(DIALOG);
  if (shortcut !== "Escape") return dialog;
  return document.querySelector(EVENT_PROGRESS) ?? (dialog && (document.querySelector(JOB_PROGRESS) ?? dialog));
}

function find(shortcut) {
  const owner = ownerOf(shortcut);
  for (const pane of panes) {
    if (!pane.root.isConnected) panes.delete(pane);
    else if (!owner || owner.contains(pane.root.getRootNode().host)) {
      const button = pane.root.querySelector(`[data-shortcut="${CSS.escape(shortcut)}"]`);
      if (button) return () => pane.press(button);
    }
  }
  // A dialog shows a moment before its buttons do.
  return shortcut === "Escape" && owner?.matches(DIALOG) ? () => send(CLOSE_DIALOG, {}) : null;
}

function shortcutOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const modifiers = [(ctrlKey || metaKey) && "Mod", altKey && "Alt", shiftKey && "Shift"].filter(Boolean);
  return [...modifiers, key.length === 1 ? key.toUpperCase() : key].join("+");
}

// A menu gives up these keys: → would otherwise edit the parameter that was chosen last, when a step was meant.
function belongsToField(target, shortcut) {
  if (shortcut === "Escape" || !target.matches?.("textarea, input:not([type=checkbox], [type=file])")) return false;
  return !shortcut.startsWith("Mod+") || !target.dataset.act || target.uncommitted;
}

export function pressShortcut(event) {
  const [target] = event.composedPath();
  const shortcut = event.key && !event.isComposing ? shortcutOf(event) : "";
  // Escape backs out of one thing at a time: a field, an enlarged pane, and only then the selection.
  if (shortcut === "Escape" && !ownerOf(shortcut)) {
    if (target.matches?.("input, select, textarea")) return target.blur();
    if (restore()) return;
  }
  const press = shortcut && !belongsToField(target, shortcut) && find(shortcut);
  if (!press) return;
  event.preventDefault();
  if (target.matches?.("input, select")) target.blur();
  press();
}

document.addEventListener("keydown", pressShortcut);

// A click beside a dialog is Escape. So is one on Stop, since the dialog makes all outside it inert.
document.addEventListener("pointerdown", ({ target }) => {
  if (target.closest(DIALOG) && !target.closest('[role="dialog"]')) find("Escape")?.();
});

// A Streamlit dialog handles Tab itself and swallows R outside its fields, but cannot see into a pane's shadow root.
addEventListener(
  "keydown",
  (event) => ["Tab", "r", "R"].includes(event.key) && document.querySelector(DIALOG) && event.stopPropagation(),
  true,
);
