// The search field, and the results that Python found, by module.

const TYPING_PAUSE = 120; // milliseconds

const element = (name, className, text) =>
  Object.assign(document.createElement(name), { className, textContent: text });

export class Search {
  constructor(root, ask, choose) {
    Object.assign(this, { ask, choose, rows: [], at: -1, asked: "" });
    this.input = root.querySelector("input");
    this.count = root.querySelector("output");
    this.list = root.querySelector(".results");
    this.input.oninput = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.submit(), TYPING_PAUSE);
    };
    // Streamlit's own shortcuts listen on the document.
    this.input.onkeyup = this.input.onkeypress = (event) => event.stopPropagation();
    this.input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.isComposing) return;
      const step = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) this.advance(step);
      if (event.key === "Escape") {
        this.input.value = "";
        this.input.blur();
        this.submit();
      }
    };
    this.list.onpointerdown = (event) => event.preventDefault(); // The list shows while the field has the focus.
  }

  submit() {
    clearTimeout(this.timer);
    if (this.input.value !== this.asked) this.ask(this.input.value);
    this.asked = this.input.value;
  }

  // Another model, or a page that was loaded again, has its own query.
  start(query) {
    this.input.value = this.asked = query;
  }

  show(found) {
    const listed = JSON.stringify([found?.query, found?.groups]);
    if (listed === this.listed) return;
    Object.assign(this, { listed, found, rows: [], at: -1 });
    this.list.replaceChildren();
    for (const [module, rows] of found?.groups ?? []) {
      if (module) this.list.append(element("b", "", module));
      for (const [id, name, kind, shape] of rows) {
        const [row, place] = [element("button", "", ""), this.rows.length];
        row.append(element("span", "name", name), element("span", "", kind), element("span", "", shape));
        row.onclick = () => this.go(place);
        this.rows.push({ id, row });
        this.list.append(row);
      }
    }
    const more = (found?.count ?? 0) - this.rows.length;
    if (more) this.list.append(element("b", "", `and ${more.toLocaleString("en")} more`));
    this.count.textContent = found ? `${found.count || "none"}` : "";
    if (this.waiting && found?.query === this.input.value) this.advance(this.waiting);
  }

  // If the results are still on their way, it steps once they arrive.
  advance(step) {
    this.submit();
    const { length } = this.rows;
    this.waiting = this.found?.query === this.input.value || !this.input.value.trim() ? 0 : step;
    if (length && !this.waiting) this.go(this.at < 0 && step < 0 ? length - 1 : (this.at + step + length) % length);
  }

  go(place) {
    this.rows[this.at]?.row.removeAttribute("aria-current");
    const { id, row } = this.rows[place];
    row.setAttribute("aria-current", "true");
    row.scrollIntoView({ block: "nearest" });
    this.at = place;
    this.count.textContent = `${place + 1}/${this.found.count}`;
    this.choose(id);
  }
}
