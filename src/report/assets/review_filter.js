const kStatusLabels = { filled: "Filled", suggested: "Empty, with a suggestion", empty: "Empty, no suggestion" };

// Returns the labeled controls, and a function that selects the cells that match them.
function createCellFilter(cells, store, { columns, review: { texts } }) {
  const createSelect = (id, options) => createElement("select", { id }, options.map(([value, text]) => createElement("option", { value }, text)));
  const counts = { filled: 0, suggested: 0, empty: 0 };
  for (const cell of cells) ++counts[cell.status];
  const statuses = Object.keys(counts).filter((status) => counts[status] > 0);
  const sources = [...new Set(columns.flatMap((column) => Object.keys(column.sources)))];
  const bounds = [0.95, kLowConfidenceThreshold, 0.6];
  const inputs = {
    Cells: createSelect("show", [...statuses.map((status) => [status, `${kStatusLabels[status]} (${formatCount(counts[status])})`]), ["", "All"]]),
    Column: createSelect("column", [["", "All"], ...columns.map((column, i) => [i, column.name])]),
    "Filled from": createSelect("source", [["", "Any source"], ...sources.map((source) => [source, capitalize(getSourceLabel(source))])]),
    Confidence: createSelect("confidence", [["", "Any"],
      ...bounds.map((bound) => [`<${bound}`, `Under ${formatPercent(bound)}`]), ...bounds.map((bound) => [`>${bound}`, `${formatPercent(bound)} or more`])]),
    Decision: createSelect("decision", [["", "Any"], ...["Undecided", "Accepted", "Rejected", "Replaced"].entries()]),
    Search: createElement("input", { id: "search", type: "search", placeholder: "Any text or line" }),
  };
  const selectCells = () => {
    const [status, column, source, confidence, decision, search] = Object.values(inputs).map((input) => input.value.trim());
    const [isUpperBound, bound] = [confidence[0] === "<", Number(confidence.slice(1))];
    const pattern = new RegExp(escapeRegExp(search), "i");
    const textMatches = new Int8Array(texts.length); // By text id: 1 or -1 once it is tested.
    const isMatchingText = (id) => (textMatches[id] ||= pattern.test(texts[id]) ? 1 : -1) > 0;
    // An untested value counts as having no confidence.
    return cells.filter((cell) =>
      (!status || cell.status === status) &&
      (!column || cell.column === Number(column)) &&
      (!source || cell.origin === source) &&
      (!confidence || (cell.confidence ?? 0) < bound === isUpperBound) &&
      (!decision || store.actions[cell.index] === Number(decision)) &&
      (!search || pattern.test(cell.value) || pattern.test(cell.location) || cell.row.textIds.some(isMatchingText) ||
        (store.actions[cell.index] === kReplace && pattern.test(store.replacements[cell.index]))));
  };
  const labels = Object.entries(inputs).map(([text, input]) => createElement("label", {}, text, input));
  return { element: createElement("div", { id: "filters", class: "controls" }, labels), selectCells };
}
