const kLowConfidenceThreshold = 0.8;
const kSourceLabels = {
  rules: "a rule of the table", lookup: "a lookup", patterns: "text in the row", models: "a prediction",
  llm: "a language model", hybrid: "a language model", formula: "the column's formula", reviewer: "an earlier review",
  constant: "the value you set", forward: "the previous row", linear: "the rows before and after",
  median: "the median", mode: "the most common value",
};

const getSourceLabel = (source) => kSourceLabels[source] ?? source;
const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// The index of the column that best names a row: an identifier, else a text, else the first.
function findIdentifierColumn(schema) {
  return ["identifier", "text"].map((kind) => schema.findIndex((field) => field.kind === kind)).find((index) => index >= 0) ?? 0;
}

function renderRowContext(cell, { schema, columns, review: { texts } }) {
  const { textIds } = cell.row;
  const omittedCount = schema.length - textIds.length;
  const pairs = textIds.map((id, i) => i !== columns[cell.column].schemaIndex &&
    createElement("span", {}, createElement("span", { class: "soft" }, `${schema[i].name}\u00A0`), texts[id] || "–", " "));
  return createElement("div", { class: "context" }, pairs, omittedCount > 0 && `and ${formatCountedNoun(omittedCount, "more column")}`);
}

function renderExplanation(cell, { review: { texts } }) {
  const evidence = cell.evidence.map(([text, ...locations]) =>
    texts[text] + (locations.length > 0 ? ` (see ${locations.map((id) => texts[id]).join(", ")})` : ""));
  const origin = cell.status === "filled" ? `From ${getSourceLabel(cell.origin)}` : `Left empty: ${cell.origin}`;
  return createElement("details", {},
    createElement("summary", {}, createElement("b", {}, origin), evidence.length > 0 && ` · ${evidence[0]}`),
    createElement("ul", {}, evidence.slice(1).map((text) => createElement("li", {}, capitalize(text)))));
}

function renderCellValue(cell, action, replacement) {
  const { value, status, confidence, tolerance, interval } = cell;
  const isDiscarded = action === kReject || action === kReplace;
  const probability = confidence === null ? "" : formatProbability(confidence);
  return [
    createElement("div", { class: "value" },
      value ? createElement(isDiscarded ? "del" : "span", { class: status }, value) : action !== kReplace && createElement("span", { class: "soft" }, "empty"),
      action === kReplace && createElement("ins", {}, replacement),
      status === "suggested" && action === kUndecided && createElement("span", { class: "soft" }, " suggested")),
    action !== kReplace && probability !== "" && createElement("div", { class: "soft confidence" },
      createElement("span", { class: confidence < kLowConfidenceThreshold ? "unsure" : "" }, probability),
      tolerance ? ` likely within ${tolerance}` : " likely correct"),
    action !== kReplace && interval !== "" && createElement("div", { class: "soft" }, `90% range: ${interval}`),
  ];
}

// One item of the list. Its buttons name a command of ReviewList.
function renderCell(cell, store, data) {
  const { schema, columns, identifierColumn, review: { texts } } = data;
  const action = store.actions[cell.index];
  const createButton = (text, command, buttonAction, isEnabled = true) =>
    createElement("button", { "data-command": command, "aria-pressed": action === buttonAction, tabindex: -1, ...(isEnabled ? {} : { disabled: "" }) }, text);
  const column = columns[cell.column];
  const identifier = column.schemaIndex === identifierColumn ? "" : (texts[cell.row.textIds[identifierColumn]] ?? "");
  return createElement("li", { class: `cell ${kActions[action]}`, tabindex: -1 },
    createElement("div", { class: "where" },
      createElement("div", { class: "identifier", title: schema[identifierColumn].name }, identifier),
      createElement("div", { class: "soft location" }, cell.location)),
    createElement("div", { class: "proposal" },
      createElement("div", { class: "soft column-name" }, column.name), renderCellValue(cell, action, store.replacements[cell.index])),
    createElement("div", { class: "explanation" }, renderExplanation(cell, data), renderRowContext(cell, data)),
    createElement("div", { class: "actions" },
      createButton(action === kAccept ? "Accepted" : "Accept", action === kAccept ? "clear" : "accept", kAccept, cell.status !== "empty"),
      createButton(action === kReject ? "Rejected" : "Reject", action === kReject ? "clear" : "reject", kReject),
      createButton(action === kReplace ? "Replaced" : "Replace", "edit", kReplace)));
}

// A form that passes a valid replacement to `onSubmit`.
function renderReplacementForm(column, initialText, onSubmit) {
  const input = createElement("input", { id: "replacement", list: "choices", autocomplete: "off", "aria-describedby": "problem" });
  input.value = initialText;
  const problem = createElement("span", { id: "problem", class: "unsure", role: "alert" });
  const form = createElement("form", { class: "controls" },
    createElement("label", {}, `Your value for ${column.name}`, input),
    createElement("datalist", { id: "choices" }, (column.format.choices ?? []).map((value) => createElement("option", { value }))),
    createElement("button", { id: "save", class: "primary" }, "Save"),
    createElement("button", { type: "button", "data-command": "cancel" }, "Cancel"), problem);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const text = input.value.trim().toWellFormed();
    problem.textContent = checkReplacement(text, column);
    if (problem.textContent === "") onSubmit(text);
  });
  return form;
}
