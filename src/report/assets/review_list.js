const kPageSize = 20;
// By KeyboardEvent.key. A letter is in uppercase only with Shift, so that Caps Lock cannot decide in bulk.
const kKeyCommands = {
  j: "moveDown", k: "moveUp", n: "nextPage", p: "previousPage", a: "accept", r: "reject", e: "edit", c: "clear", w: "toggleDetails",
  A: "acceptAll", R: "rejectAll", C: "clearAll", u: "undo", d: "download", f: "focusFilters", "/": "focusSearch",
};
const kCellKeyCommands = { ArrowDown: "moveDown", ArrowUp: "moveUp", Enter: "toggleDetails" }; // While a cell has the focus.
const kKeyLegend = [
  ["J K", "down, up"], ["A", "accept"], ["R", "reject"], ["E", "replace"], ["C", "clear"], ["U", "undo"], ["W", "details"],
  ["N P", "page"], ["F", "filters"], ["Shift+A R C", "all that match"], ["D", "download"],
];

// The filtered cells, of which one page is in the document, and the commands on them.
class ReviewList {
  #matches = []; // A decision does not filter again, so that no cell moves under the pointer.
  #cursor = 0; // The selected cell's index in #matches.

  constructor(data, cells) {
    this.data = data;
    this.store = new DecisionStore(cells, `cellfill:${JSON.stringify([data.name, data.rows, data.review.contentHash])}`);
    this.filter = createCellFilter(cells, this.store, data);
    this.applyStep = describeApplyStep(data);
    const createButton = (command, text = "", kind = "") => createElement("button", { id: command, "data-command": command, class: kind }, text);
    const hint = data.command.length > 0 ? "where you made this report" : "with the options that made this report";
    this.element = createElement("section", { id: "review" },
      this.filter.element,
      createElement("div", { id: "toolbar", class: "controls" },
        createButton("acceptAll"), createButton("rejectAll"), createButton("clearAll"), createButton("undo", "Undo"),
        createElement("span", { id: "progress", role: "status" }), createButton("download", "Download decisions", "primary")),
      createElement("p", { id: "unsaved", class: "unsure", role: "alert" }, "This browser cannot store your decisions. Download them before you close the page."),
      createElement("p", { id: "keys", class: "soft" }, kKeyLegend.map(([keys, text]) =>
        createElement("span", {}, keys.split(" ").map((key) => createElement("kbd", {}, key)), ` ${text}`))),
      createElement("ol", { id: "list", "aria-label": "Cells to review" }),
      createElement("div", { class: "controls" },
        createButton("previousPage", "Previous"), createButton("nextPage", "Next"), createElement("span", { id: "status", role: "status" })),
      createElement("div", { id: "apply" },
        createElement("p", {}, createElement("b", {}, "To write the final table, "), `download the decisions, and run this ${hint}. Undecided cells stay as shown.`),
        createElement("code", { id: "command" }, this.applyStep.command)));
    this.list = this.#find("list");
    for (const input of this.filter.element.querySelectorAll("input, select"))
      input.addEventListener(input.matches("select") ? "change" : "input", () => this.#applyFilter());
    this.element.addEventListener("click", (event) => this.#handleClick(event));
    document.addEventListener("keydown", (event) => this.#handleKey(event));
    window.addEventListener("storage", ({ key }) => { // The same report, in another tab.
      if (key !== this.store.storageKey) return;
      this.store.load();
      this.#render();
    });
    this.#applyFilter();
  }

  #find(id) { return this.element.querySelector(`#${id}`); }
  #getPageStart() { return this.#cursor - (this.#cursor % kPageSize); }
  #getSelectedItem() { return this.list.children[this.#cursor % kPageSize]; }

  #applyFilter() {
    this.#matches = this.filter.selectCells();
    this.#cursor = 0;
    this.#render();
  }

  // Accepting or rejecting in bulk never overrides a decision.
  #isBulkTarget(cell, action) {
    return (this.store.actions[cell.index] === kUndecided) !== (action === kUndecided) && (action !== kAccept || cell.status !== "empty");
  }

  #render() {
    const start = this.#getPageStart();
    const page = this.#matches.slice(start, start + kPageSize);
    this.list.replaceChildren(...page.map((cell) => renderCell(cell, this.store, this.data)));
    this.#markSelection();
    this.#find("status").textContent =
      page.length > 0 ? `${formatCount(start + 1)} to ${formatCount(start + page.length)} of ${formatCount(this.#matches.length)}` : "No cell matches.";
    this.#find("previousPage").disabled = start === 0;
    this.#find("nextPage").disabled = start + kPageSize >= this.#matches.length;
    for (const [id, verb, action] of [["acceptAll", "Accept", kAccept], ["rejectAll", "Reject", kReject], ["clearAll", "Clear", kUndecided]]) {
      const count = this.#matches.reduce((total, cell) => total + this.#isBulkTarget(cell, action), 0);
      this.#find(id).textContent = `${verb} ${action === kUndecided ? formatCountedNoun(count, "decision") : `${formatCount(count)} undecided`}`;
      this.#find(id).disabled = count === 0;
    }
    const [, ...counts] = this.store.countActions();
    this.#find("progress").textContent = ["accepted", "rejected", "replaced"].map((word, i) => `${formatCount(counts[i])} ${word}`).join(" · ");
    this.#find("download").disabled = sum(counts) === 0;
    this.#find("undo").disabled = !this.store.canUndo();
    this.#find("unsaved").hidden = this.store.isSaved;
  }

  #markSelection() {
    for (const item of this.list.children) {
      const isSelected = item === this.#getSelectedItem();
      item.setAttribute("aria-current", isSelected);
      item.tabIndex = isSelected ? 0 : -1;
    }
  }

  #select(index) {
    this.#cursor = Math.max(0, Math.min(index, this.#matches.length - 1));
    this.#render();
    this.#getSelectedItem()?.focus({ preventScroll: true });
    this.#getSelectedItem()?.scrollIntoView({ block: "nearest" });
  }

  #handleClick({ target }) {
    const item = target.closest(".cell");
    if (item) {
      this.#cursor = this.#getPageStart() + [...this.list.children].indexOf(item);
      this.#markSelection();
    }
    const command = target.closest("button")?.dataset.command;
    if (command) this.#runCommand(command, 0);
  }

  #handleKey(event) {
    const { target, key } = event;
    let command;
    if (target.closest("#filters, form")) {
      if (key === "Escape" || (key === "Enter" && target.closest("#filters"))) command = "cancel";
    } else if (event.ctrlKey || event.metaKey || event.altKey) {
      if (key === "z" && !event.altKey) command = "undo";
    } else {
      const letter = event.shiftKey ? key.toUpperCase() : key.toLowerCase();
      command = kKeyCommands[letter] ?? (target.matches(".cell") ? kCellKeyCommands[key] : undefined);
    }
    if (!command) return;
    event.preventDefault();
    this.#runCommand(command, 1);
  }

  // `advance` is how far the cursor moves after a decision on one cell.
  #runCommand(command, advance) {
    const cell = this.#matches[this.#cursor];
    const decide = (action, value) => {
      if (!cell || (action === kAccept && cell.status === "empty")) return;
      this.store.decide([cell], action, value);
      this.#select(this.#cursor + (action === kUndecided ? 0 : advance));
    };
    const decideAll = (action) => {
      const cells = this.#matches.filter((match) => this.#isBulkTarget(match, action));
      if (cells.length > 0) this.store.decide(cells, action);
      this.#select(this.#cursor);
    };
    const commands = {
      moveDown: () => this.#select(this.#cursor + 1),
      moveUp: () => this.#select(this.#cursor - 1),
      nextPage: () => this.#select(this.#getPageStart() + kPageSize),
      previousPage: () => this.#select(this.#getPageStart() - kPageSize),
      accept: () => decide(kAccept),
      reject: () => decide(kReject),
      clear: () => decide(kUndecided),
      edit: () => cell && this.#openEditor(cell, advance),
      cancel: () => this.#select(this.#cursor),
      toggleDetails: () => this.#getSelectedItem()?.querySelector("details").toggleAttribute("open"),
      acceptAll: () => decideAll(kAccept),
      rejectAll: () => decideAll(kReject),
      clearAll: () => decideAll(kUndecided),
      undo: () => this.#undo(),
      download: () => this.#download(),
      focusFilters: () => this.#find("show").focus(),
      focusSearch: () => this.#find("search").focus(),
    };
    commands[command]();
  }

  #openEditor(cell, advance) {
    const index = this.#cursor;
    this.#select(index);
    const form = renderReplacementForm(this.data.columns[cell.column], this.store.replacements[cell.index] ?? cell.value, (text) => {
      this.store.decide([cell], kReplace, text);
      this.#select(index + advance);
    });
    this.#getSelectedItem().append(form);
    form.elements.replacement.focus();
    form.elements.replacement.select();
  }

  #undo() {
    if (!this.store.canUndo()) return;
    const indices = this.store.undo();
    const index = indices.length === 1 ? this.#matches.findIndex((cell) => cell.index === indices[0]) : -1;
    this.#select(index < 0 ? this.#cursor : index);
  }

  #download() {
    if (this.#find("download").disabled) return;
    const href = URL.createObjectURL(new Blob([this.store.formatLines(this.data)], { type: "application/octet-stream" }));
    createElement("a", { href, download: this.applyStep.fileName }).click();
    URL.revokeObjectURL(href);
    this.#find("apply").scrollIntoView({ block: "nearest" });
  }
}
