// The row: shares its width between the cards, and repaints them when its size or the theme changes.

import { send } from "../../frontend/outbox.js";
import { enlarge, enlarged } from "../../frontend/room.js";
import { element, PLOT_MARGIN, TensorCard } from "./card.js";
import { channelsOf, mix, unpack } from "./cells.js";
import { lightness } from "./paint.js";

class TensorRow {
  constructor(parent) {
    this.cards = [];
    this.alone = 0; // The place of the card that is enlarged.
    this.strip = element("div", { className: "cards" });
    this.words = element("span");
    this.caption = element("div", { className: "caption" }, this.words);
    this.tip = element("div", { className: "tip", hidden: true });
    this.element = element("div", { className: "tensors" }, this.strip, this.caption, this.tip);
    parent.append(this.element);
    new ResizeObserver(() => this.paint()).observe(this.strip);
    // The stylesheet gives the text colour a transition, so that a change of theme is announced.
    this.element.ontransitionend = (event) => event.target === this.element && this.paint();
    // Keys in a number field are not the page's shortcuts.
    this.element.onkeydown = (event) => event.target.matches("input") && event.stopPropagation();
    document.fonts.ready.then(() => this.paint());
  }

  send(event, details) {
    send(this.acts[event], { ...this.stamp, value: { ...details, name: this.names[details.card] } });
  }

  toggleEnlarged(place) {
    this.alone = place;
    enlarge(enlarged() === "tensors" ? "" : "tensors");
    this.paint();
  }

  // All of them, unless one is enlarged.
  shownCards() {
    const alone = this.enlargeable && enlarged() === "tensors";
    this.element.classList.toggle("alone", alone);
    const shown = alone ? this.cards.slice(0, this.alone + 1).slice(-1) : this.cards;
    for (const card of this.cards) card.element.hidden = !shown.includes(card);
    return shown;
  }

  update({ cards, height, caption, large, enlargeable, names, acts, stamp }) {
    Object.assign(this, { large, enlargeable, names, acts, stamp, clickable: Boolean(acts.click) });
    this.element.style.height = height;
    this.element.classList.toggle("large", large);
    Object.assign(this.caption, { hidden: caption === null, title: caption ?? "" });
    this.words.textContent = caption;
    const focused = this.element.getRootNode().activeElement;
    const [focusedCard, scroll] = [focused?.closest(".card")?.dataset.card, this.strip.scrollLeft];
    this.cards = cards.map((drawing, index) =>
      this.cards[index]?.drawing.stamp === drawing.stamp ? this.cards[index] : new TensorCard(this, index, drawing),
    );
    const sign = ({ drawing: { before } }) => (before ? [element("div", { className: "sign" }, before)] : []);
    this.strip.replaceChildren(...this.cards.flatMap((card) => [...sign(card), card.element]));
    this.tip.hidden = true;
    this.paint();
    this.strip.scrollLeft = scroll;
    const controls = this.cards[focusedCard]?.element.querySelectorAll("select, input, button") ?? [];
    [...controls].find((control) => control.ariaLabel === focused.ariaLabel)?.focus();
  }

  look() {
    const style = getComputedStyle(this.element);
    const channels = (colour) =>
      colour
        .match(/[\d.]+/g)
        .slice(0, 3)
        .map(Number);
    const [ink, paper] = [style.color, style.outlineColor].map(channels);
    const own = (name) => style.getPropertyValue(`--${name}`).trim();
    const fixed = ["nan", "infinity", "positive", "negative"].map((name) => [name, channelsOf(own(name))]);
    return {
      ...Object.fromEntries(fixed),
      ...(this.large || this.element.matches(".alone")
        ? { small: 15, number: 26, cell: 68 }
        : { small: 11, number: 15, cell: 42 }),
      theme: lightness(paper) < lightness(ink) ? "dark" : "light",
      ink,
      paper,
      faint: mix(paper, ink, 0.68),
      blank: mix(paper, ink, 0.09),
      picked: own("picked"),
      window: own("window"),
      font: style.fontFamily,
      fonts: document.fonts.status,
      ratio: devicePixelRatio,
    };
  }

  paint() {
    if (!this.strip.clientWidth) return;
    const cards = this.shownCards();
    const look = this.look();
    // A card's width decides how its footer wraps and so its plot's height, which decides the width that it needs.
    for (const card of cards) card.element.style.cssText = "flex: 1 1 0";
    this.shareWidth(cards, look);
    this.shareWidth(cards, look);
    // Numbered cells are about one size across the row, so that shapes compare at a glance.
    const fitting = cards.filter((card) => card.drawing.texts).map((card) => card.arrange(look, look.cell).cellHeight);
    const shared = Math.min(look.cell, Math.max(Math.min(...fitting), look.cell * 0.6));
    for (const card of cards) card.paint(look, shared);
    this.fitCaption();
  }

  // A long sum shrinks, up to a point, so that its result stays in sight.
  fitCaption() {
    this.words.style.fontSize = "";
    const share = (this.caption.clientWidth - 24) / this.words.offsetWidth;
    if (share < 1) this.words.style.fontSize = `max(${share}em, 10px)`;
  }

  shareWidth(cards, look) {
    const wraps = getComputedStyle(this.strip).flexWrap === "wrap"; // Then two small cards share a phone's width.
    const [chrome, floor, width] = [2 * PLOT_MARGIN + 20, look.small * (wraps ? 9 : 13), this.strip.clientWidth];
    const needs = cards.map((card) => card.need(look).map((need) => Math.max(need + chrome, floor)));
    const between = this.strip.children.length * 8 + (this.strip.children.length - needs.length) * look.small * 2;
    const crowded = !wraps && needs.reduce((sum, [least]) => sum + least, between) > width;
    const squeezed = this.large
      ? Math.max(floor / 2, Math.min(floor * 1.2, (width - between) / needs.length))
      : floor * 1.2;
    needs.forEach(([least, comfortable], index) => {
      // Seeing every card matters more than its numbers, unless the user asked for them.
      const { element, drawing } = cards[index];
      const minimum = Math.min(
        wraps ? (least + comfortable) / 2 : least,
        crowded && !drawing.chosen ? squeezed : width,
      );
      element.style.cssText = `flex: ${comfortable} 1 0; min-width: ${minimum}px`;
    });
  }

  showTip(text, { clientX, clientY }) {
    Object.assign(this.tip, { textContent: text, hidden: false });
    const { left, top, width } = this.element.getBoundingClientRect();
    const x = Math.max(0, Math.min(clientX - left + 12, width - this.tip.offsetWidth));
    const above = clientY - top - this.tip.offsetHeight - 10;
    Object.assign(this.tip.style, { left: `${x}px`, top: `${above < 0 ? clientY - top + 18 : above}px` });
  }
}

export default function show({ data, parentElement }) {
  parentElement.tensorRow ??= new TensorRow(parentElement);
  parentElement.tensorRow.update(unpack(data));
}
