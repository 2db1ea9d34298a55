// Shows markup from Python, and turns what the user does with its controls into events.

import { morph, restore } from "./morph.js";
import { lastNumber, send, sendFiles } from "./outbox.js";
import { listenFor, pressShortcut } from "./shortcuts.js";

const FIELDS = "input:not([type=file]), select, textarea";
const NUDGES = { ArrowUp: 1, ArrowDown: -1 };

let pressed = null; // The pane in which a pointer is down.
let clickedAct = null;

const valueIn = (field) => (field.type === "checkbox" ? String(field.checked) : field.value);
const isTyped = (field) => field.matches("textarea, input[type=text]");
const hasSelection = (field) => field.selectionStart !== field.selectionEnd;

class Pane {
  shown = {};
  waiting = null; // A redraw that is held back.
  entered = null; // The field that has focus, until it is committed.

  constructor(root) {
    this.root = root;
    const on = (type, listener) => root.addEventListener(type, listener);
    on("pointerdown", ({ target }) => {
      pressed = target.closest("button, label.toggle") ? this : null;
      if (isTyped(target) && target.dataset.act) this.entered = target;
    });
    on("click", (event) => this.click(event));
    on("submit", (event) => this.submit(event));
    on("keydown", (event) => this.keyDown(event));
    on("input", ({ target }) => {
      target.uncommitted = true;
    });
    on("change", ({ target }) =>
      target.files ? this.upload(target, target.files) : isTyped(target) || this.commit(target),
    );
    on("focusin", ({ target }) => {
      this.entered = target.matches("select, textarea, input[type=text]") && target.dataset.act ? target : null;
      if (target.closest(".number")) target.select?.();
    });
    on("focusout", ({ target }) => {
      // Turning to another window does not finish the typing.
      if (root.getRootNode().activeElement !== target || document.hasFocus()) this.commit(target);
    });
  }

  update(data) {
    this.waiting = data;
    this.redraw();
  }

  // Nothing is redrawn under a click or under typing, and a field that has been entered is not taken away.
  redraw() {
    const { root, waiting: data, shown } = this;
    // A field keeps the focus after Enter, so selecting its text enters it again without a focusin.
    const focused = root.getRootNode().activeElement;
    const entered = this.entered ?? (focused?.dataset.act && hasSelection(focused) ? focused : null);
    if (!data || pressed === this) return;
    const fields = () => [...root.querySelectorAll(FIELDS)];
    if (fields().some((field) => field.uncommitted && field.dataset.act)) return;
    const sameModel = data.stamp.session === shown.stamp?.session;
    if (data.markup !== shown.markup || !sameModel) {
      const template = document.createElement("template");
      template.innerHTML = data.markup;
      const stays = (field) =>
        sameModel && template.content.querySelector(`[data-act="${CSS.escape(field.dataset.act)}"]`);
      if (entered?.isConnected && !stays(entered)) return;
      if (!sameModel) root.replaceChildren();
      morph(root, template.content);
    }
    for (const field of fields()) if (!field.uncommitted && !(field.sentAs > data.applied)) restore(field);
    root.style.height = data.height;
    root.classList.toggle("large", data.large);
    if (data.subject !== shown.subject) root.scrollTop = 0;
    this.shown = data;
    this.waiting = null;
  }

  // After the browser has finished moving the focus or delivering the click.
  redrawSoon() {
    setTimeout(() => this.redraw());
  }

  commit(field) {
    if (field.uncommitted && field.dataset.act) {
      field.uncommitted = false;
      field.sentAs = send(field.dataset.act, { ...this.shown.stamp, value: valueIn(field) });
    }
    if (this.entered === field) this.entered = null;
    this.redrawSoon();
  }

  press(button, repeated = false) {
    // A button that looks disabled may not be any more, if events are on their way.
    if (button.ariaDisabled === "true" && this.shown.applied >= lastNumber()) return;
    send(button.dataset.act, { ...this.shown.stamp, value: button.getAttribute("value"), repeated });
  }

  click({ target, detail }) {
    const button = target.closest("button[data-act], button[data-nudge]");
    if (!button) return;
    const field = button.dataset.nudge && button.parentElement.querySelector("input");
    const { act } = (field || button).dataset;
    // The second half of a double click may land on something that has only just appeared.
    if (detail > 1 && act !== clickedAct) return;
    clickedAct = act;
    if (field) this.nudge(field, Number(button.dataset.nudge));
    else this.press(button, detail > 1);
  }

  nudge(field, direction) {
    const value = Number(field.value) + direction * Number(field.dataset.step);
    if (!field.value.trim() || !Number.isFinite(value)) return;
    field.value = Number.isInteger(value) ? value : Number(value.toPrecision(7));
    field.uncommitted = true;
    this.commit(field);
  }

  keyDown(event) {
    const { target, key } = event;
    if (!target.matches(FIELDS)) return;
    // Streamlit cannot see that a field has the focus, and would take R as its shortcut for a rerun.
    event.stopPropagation();
    if (event.isComposing) return;
    if (key === "Enter" && target.type === "text") {
      target.selectionStart = target.selectionEnd;
      this.commit(target);
    } else if (key in NUDGES && target.dataset.step) {
      event.preventDefault();
      this.nudge(target, NUDGES[key]);
    } else if (key === "Escape" && target.type === "text" && target.uncommitted) {
      target.uncommitted = false;
      restore(target);
      target.blur();
    } else pressShortcut(event);
  }

  submit(event) {
    event.preventDefault();
    const { target: form, submitter } = event;
    const named = [...form.querySelectorAll(FIELDS)].filter((field) => field.name);
    const value = Object.fromEntries(
      [...named, ...(submitter?.name ? [submitter] : [])].map((field) => [field.name, valueIn(field)]),
    );
    send(form.dataset.act, { ...this.shown.stamp, value });
  }

  async upload(field, files) {
    const chosen = [...files];
    field.value = "";
    field.uncommitted = false;
    if (!chosen.length) return;
    const zone = field.parentElement;
    zone.ariaBusy = "true";
    await sendFiles(field.dataset.act, this.shown.stamp, chosen);
    zone.ariaBusy = null;
  }
}

for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    pressed?.redrawSoon();
    pressed = null;
  });
}

export default function show({ data, parentElement }) {
  const root = parentElement.querySelector(".pane");
  root.pane ??= new Pane(root);
  listenFor(root.pane);
  root.pane.update(data);
}
