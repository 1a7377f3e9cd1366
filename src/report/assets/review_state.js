const kActions = ["", "accept", "reject", "replace"]; // A decision is stored as an index in this list.
const [kUndecided, kAccept, kReject, kReplace] = kActions.keys();
const kDigitZero = "0".charCodeAt(0); // localStorage has one digit for each cell.

// Decodes ReviewCells::convert_to_json. Evidence and a row's cells stay ids in `texts` until they are shown.
// Indexing is several times as fast here as destructuring, which runs an iterator for each cell.
function decodeCells({ texts, rows, cells }) {
  const decodedRows = rows.map((fields) => ({ number: fields[0], hash: fields[1], textIds: fields[2] }));
  return cells.map((fields, index) => ({
    index,
    row: decodedRows[fields[0]],
    column: fields[1],
    location: texts[fields[2]],
    status: fields[3] ? "filled" : fields[5] ? "suggested" : "empty",
    isReviewed: fields[4],
    value: texts[fields[5]],
    confidence: fields[6] < 0 ? null : fields[6] / 1000,
    tolerance: texts[fields[7]],
    interval: texts[fields[8]],
    origin: texts[fields[9]], // A fill's source, or the reason why the cell is empty.
    evidence: fields[10],
  }));
}

// The reviewer's decisions, by cell index, with an undo history and a copy in localStorage.
class DecisionStore {
  #history = [];
  #cells;
  #initialActions;
  isSaved = true; // False if the browser refused the last read or write.

  // `storageKey` identifies the table and its fills: all pages opened from disk may share one localStorage.
  constructor(cells, storageKey) {
    this.#cells = cells;
    this.storageKey = storageKey;
    this.#initialActions = new Uint8Array(cells.map((cell) => (!cell.isReviewed ? kUndecided : cell.status === "filled" ? kAccept : kReject)));
    this.load();
  }

  load() {
    this.#history = [];
    this.actions = this.#initialActions.slice();
    this.replacements = {};
    try {
      const stored = JSON.parse(localStorage.getItem(this.storageKey));
      if (stored?.actions.length !== this.#cells.length) return;
      this.actions = new TextEncoder().encode(stored.actions).map((code) => code - kDigitZero);
      this.replacements = stored.replacements;
    } catch {
      this.isSaved = false;
    }
  }

  #save() {
    try {
      const actions = new TextDecoder().decode(this.actions.map((action) => action + kDigitZero));
      if (this.actions.every((action, index) => action === this.#initialActions[index])) localStorage.removeItem(this.storageKey);
      else localStorage.setItem(this.storageKey, JSON.stringify({ actions, replacements: this.replacements }));
      this.isSaved = true;
    } catch {
      this.isSaved = false;
    }
  }

  #setDecision(index, action, value) {
    if (action === kReplace) this.replacements[index] = value;
    else if (this.actions[index] === kReplace) delete this.replacements[index];
    this.actions[index] = action;
  }

  // Applies `action` to all of `cells`, as one step of the history. `value` is for kReplace.
  decide(cells, action, value) {
    const step = { indices: new Uint32Array(cells.length), actions: new Uint8Array(cells.length), replacements: {} };
    cells.forEach(({ index }, i) => {
      step.indices[i] = index;
      step.actions[i] = this.actions[index];
      if (this.actions[index] === kReplace) step.replacements[index] = this.replacements[index];
      this.#setDecision(index, action, value);
    });
    this.#history.push(step);
    this.#save();
  }

  canUndo() {
    return this.#history.length > 0;
  }

  // Reverts the last step, and returns the indices of its cells. Requires canUndo().
  undo() {
    const { indices, actions, replacements } = this.#history.pop();
    indices.forEach((index, i) => this.#setDecision(index, actions[i], replacements[index]));
    this.#save();
    return indices;
  }

  countActions() {
    const counts = kActions.map(() => 0);
    this.actions.forEach((action) => ++counts[action]);
    return counts;
  }

  // The file that --decisions reads, in the table's order.
  formatLines({ columns, decisionsFormat }) {
    const decided = this.#cells.filter((cell) => this.actions[cell.index] !== kUndecided);
    return decided.sort((a, b) => a.row.number - b.row.number || a.column - b.column).map(({ index, row, column, value }) => {
      const action = this.actions[index];
      const decision = { row: row.number, column: columns[column].name, action: kActions[action] };
      if (action !== kReject) decision.value = this.replacements[index] ?? value;
      return `${JSON.stringify({ ...decision, format: decisionsFormat, row_hash: row.hash })}\n`;
    }).join("");
  }
}

const quoteShellArgument = (text) => (/^[\w%+:,./-][\w%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// The name of the decisions file, and the command that applies it. Without `command`, the run was a library call.
function describeApplyStep({ name, outputName, command }) {
  const splitName = (text) => /^-*(.*?)((?:\.\w+)?(?:\.gz|\.zst)?)$/s.exec(text).slice(1);
  const [stem, inputExtension] = splitName(name);
  const extension = splitName(outputName)[1] || inputExtension;
  const prefix = stem.replaceAll(/[^\p{L}\p{N}._-]+/gu, "-") || "table";
  const fileName = `${prefix}.decisions.jsonl`;
  if (command.length === 0) return { fileName, command: `cellfill.fill(table, decisions="${fileName}")` };
  const words = [...command];
  const optionsEnd = words.includes("--") ? words.indexOf("--") : words.length;
  words.splice(optionsEnd, 0, "--decisions", fileName, "-o", `${prefix}.reviewed${extension || ".csv"}`);
  return { fileName, command: words.map(quoteShellArgument).join(" ") };
}
