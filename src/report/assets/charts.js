// Strings among the children become text nodes, so nothing from the table is ever parsed as HTML.
function fillNode(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}
const createElement = (tag, attributes, ...children) => fillNode(document.createElement(tag), attributes, children);
const createShape = (tag, attributes, ...children) =>
  fillNode(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const formatCount = (number) => number.toLocaleString("en");
const formatCountedNoun = (number, noun) => `${formatCount(number)} ${noun}${number === 1 ? "" : "s"}`;
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const formatProbability = (fraction) => formatPercent(Math.min(fraction, 0.99)); // No prediction is certain.
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const createCell = (text, kind = "") => createElement("td", { class: kind }, text);
const createBar = (fraction, kind) => createElement("div", { class: `bar ${kind}`, style: `width:${100 * fraction}%` });
const createLegendKey = (kind, text) => [createElement("span", { class: `key ${kind}` }), text];
const createFigure = (caption, ...body) => createElement("figure", {}, createElement("figcaption", {}, ...caption), ...body);
const createLabel = (x, y, text, anchor = "start") => createShape("text", { x, y, "text-anchor": anchor }, text);
const createChart = (title, ...parts) =>
  createShape("svg", { viewBox: "0 0 300 170", role: "img", "aria-label": title }, ...parts);

// A heading that starts with # is of a column of numbers.
function createTable(headings, rows) {
  const heading = (text) =>
    createElement("th", { scope: "col", class: text[0] === "#" ? "number" : "" }, text.replace("#", ""));
  const body = createElement("tbody", {}, rows.map((row) => createElement("tr", {}, row)));
  return createElement("table", {}, createElement("thead", {}, createElement("tr", {}, headings.map(heading))), body);
}

function renderMissingnessMap(column, rows) {
  const maximum = Math.max(...column.map.map(sum));
  const marks = column.map.flatMap(([left, filled], x) => [
    createShape("rect", { class: "filled", x, width: 0.9, y: maximum - filled, height: filled }),
    createShape("rect", { class: "left", x, width: 0.9, y: maximum - filled - left, height: left }),
  ]);
  const frame = { viewBox: `0 0 ${column.map.length} ${maximum}`, preserveAspectRatio: "none" };
  return createFigure(
    [`Gaps, from the first row to the last of ${formatCount(rows)}`, createLegendKey("filled", "filled"), createLegendKey("left", "left empty")],
    createShape("svg", { ...frame, class: "map", role: "img", "aria-label": "Gap map" }, marks),
  );
}

// A line for each frequent pattern, with a mark under each column that is missing in its rows.
function renderMissingnessPatterns({ patterns, columns, rows, incompleteRowCount }) {
  const indices = [...new Set(patterns.flatMap((pattern) => pattern.columns))].sort((a, b) => a - b);
  const lines = patterns.map((pattern) => [
    createCell(formatCount(pattern.rowCount), "number"),
    createCell(createBar(pattern.rowCount / patterns[0].rowCount, "known"), "bars"),
    ...indices.map((i) =>
      pattern.columns.includes(i) ? createElement("td", { class: "mark missing", title: columns[i].name }, "■") : createCell("·", "mark")),
  ]);
  const table = createTable(["#rows", ""], lines);
  table.tHead.rows[0].append(...indices.map((i) =>
    createElement("th", { scope: "col", class: "mark", title: columns[i].name }, createElement("span", {}, columns[i].name))));
  const otherCount = incompleteRowCount - sum(patterns.map((pattern) => pattern.rowCount));
  const caption = [
    `Columns that are missing together (■), in the ${formatCount(incompleteRowCount)} of ${formatCountedNoun(rows, "row")} with a gap.`,
    otherCount > 0 && ` Rarer patterns cover ${formatCountedNoun(otherCount, "row")}.`,
  ];
  return createFigure(caption, createElement("div", { id: "patterns", class: "scroll" }, table));
}

function renderSourceScores({ validation, isNumeric }) {
  const maximum = isNumeric ? Math.max(...validation.sourceScores.map((entry) => entry.score)) || 1 : 1;
  const rows = validation.sourceScores.map(({ source, coverage, score, error }) => [
    createCell(source === "all" ? "all together" : getSourceLabel(source), source === "all" ? "value" : ""),
    createCell(formatPercent(coverage), "number"),
    createCell(isNumeric ? `±${error}` : formatPercent(score), "number"),
    createCell(createBar(score / maximum, source === "all" ? "filled" : "known"), "bars"),
  ]);
  return createFigure(
    [`Each source, tested on ${formatCountedNoun(validation.cellCount, "known cell")}`],
    createTable(["", "#answered", isNumeric ? "#typical error" : "#correct", ""], rows),
  );
}

function renderDistribution(column) {
  const [observed, fills] = [column.observed, column.fills].map((bins) => bins.map((n) => n / (sum(bins) || 1)));
  const maximum = Math.max(...observed, ...fills);
  const caption = ["Values", createLegendKey("known", "known"), createLegendKey("filled", "filled")];
  if (!column.isNumeric) {
    const rows = [...column.labels, "all others"].map((text, i) => [
      createCell(text),
      createCell(`${formatPercent(observed[i])} · ${formatPercent(fills[i])}`, "number"),
      createCell([createBar(observed[i] / maximum, "known"), createBar(fills[i] / maximum, "filled")], "bars"),
    ]);
    return createFigure(caption, createTable([], rows.filter((_, i) => observed[i] + fills[i] > 0)));
  }
  const step = 300 / observed.length;
  const bars = (fractions, kind, shift) =>
    fractions.map((fraction, i) => {
      const height = (150 * fraction) / maximum;
      return createShape("rect", { class: kind, x: step * (i + shift), width: 0.43 * step, y: 154 - height, height });
    });
  const ends = [createLabel(0, 168, column.labels[0]), createLabel(300, 168, column.labels[1], "end")];
  return createFigure(caption, createChart("Known and filled values", bars(observed, "known", 0), bars(fills, "filled", 0.43), ends));
}

function renderScatterPlot({ validation, range: [low, high], labels }) {
  const normalize = (value) => Math.min(1.02, Math.max(-0.02, (value - low) / (high - low || 1)));
  const dots = validation.cells.map(([trueValue, guess]) =>
    createShape("circle", { class: "filled", cx: 16 + 280 * normalize(trueValue), cy: 152 - 148 * normalize(guess), r: 1.8, opacity: 0.4 }),
  );
  const upward = createShape("g", { transform: "rotate(-90)" }, createLabel(-78, 8, "predicted", "middle"));
  const texts = [createLabel(16, 168, labels[0]), createLabel(156, 168, "true", "middle"), createLabel(296, 168, labels[1], "end")];
  const axes = createShape("path", { class: "axis", d: "M296 152H16V4M16 152L296 4" });
  return createFigure(["Predictions for known cells that were hidden"], createChart("Predicted against true", axes, dots, upward, texts));
}

function renderConfusionTable({ validation }) {
  const groups = new Map();
  for (const [trueValue, guess, isCorrect] of validation.cells) {
    if (!groups.has(trueValue)) groups.set(trueValue, []);
    groups.get(trueValue).push(isCorrect ? null : guess);
  }
  const common = [...groups].sort((a, b) => b[1].length - a[1].length).slice(0, 7);
  const rows = common.map(([trueValue, guesses]) => {
    const errors = guesses.filter((guess) => guess !== null);
    const countOccurrences = (guess) => errors.filter((other) => other === guess).length;
    const mostFrequentError = [...new Set(errors)].sort((a, b) => countOccurrences(b) - countOccurrences(a))[0] ?? "";
    return [createCell(trueValue), createCell(`${guesses.length - errors.length} of ${guesses.length}`, "number"), createCell(mostFrequentError)];
  });
  return createFigure(["Predictions for known cells that were hidden"], createTable(["true value", "#correct", "most common mistake"], rows));
}
