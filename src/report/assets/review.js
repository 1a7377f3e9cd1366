const formatCounts = (counts, getLabel = (name) => name) =>
  Object.entries(counts).sort((a, b) => b[1] - a[1]).map(([name, n]) => `${getLabel(name)} (${formatCount(n)})`).join(", ");

function formatExpectedQuality({ expected, error, filled }) {
  const parts = [expected === null ? "" : `${formatProbability(expected)} correct`, error && `estimates typically off by ${error}`];
  return parts.filter(Boolean).join("; ") || (filled > 0 ? "untested" : "");
}

function renderHeadline({ name, rows, columns }, cells) {
  const [gaps, filled] = [sum(columns.map((c) => c.gaps)), sum(columns.map((c) => c.filled))];
  const fills = cells.filter((cell) => cell.status === "filled");
  const lowConfidenceCount = fills.filter((cell) => cell.confidence !== null && cell.confidence < kLowConfidenceThreshold).length;
  const suggestionCount = cells.filter((cell) => cell.status === "suggested").length;
  const lead = [
    lowConfidenceCount > 0 && `${formatCountedNoun(lowConfidenceCount, "fill")} ${lowConfidenceCount === 1 ? "is" : "are"} less than ${formatPercent(kLowConfidenceThreshold)} likely to be correct. `,
    suggestionCount > 0 && `${formatCountedNoun(suggestionCount, "cell")} stayed empty with a suggestion. `,
    cells.length > 0 && ["The least certain come first. ", createElement("a", { href: "#summary" }, "Summary and charts")],
  ];
  return [
    createElement("p", { class: "soft" }, [name, formatCountedNoun(rows, "row"), "cellfill"].filter(Boolean).join(" · ")),
    createElement("h1", {}, gaps > 0 ? `Filled ${formatCount(filled)} of ${formatCountedNoun(gaps, "gap")}` : "No gaps to fill"),
    createElement("p", { class: "lead" }, ...lead),
    cells.length < gaps && createElement("p", { id: "limit", class: "unsure" },
      `This page is at its limit: it lists and counts ${formatCount(cells.length)} cells, the least certain. To review the rest, make a report for each column with --column.`),
  ];
}

function renderColumnOverview({ columns }) {
  const lines = columns.map((c) => [
    createCell(c.name, "value"),
    createCell(formatCount(c.gaps), "number"),
    createCell(formatCount(c.filled), "number"),
    createCell(formatExpectedQuality(c), c.expected !== null && c.expected < kLowConfidenceThreshold ? "unsure" : ""),
    createCell(formatCounts(c.sources, getSourceLabel)),
    createCell(formatCounts(c.reasons)),
  ]);
  const headings = ["Column", "#Gaps", "#Filled", "Expected quality", "Filled from", "Why cells stayed empty"];
  return [
    createElement("div", { id: "overview", class: "scroll" }, createTable(headings, lines)),
    createElement("p", { class: "soft" }, "To measure quality and confidence, cellfill hid known cells and predicted them. The figures hold as far as the gaps resemble those cells."),
  ];
}

// The charts are drawn when it is first opened, so that a wide table's page loads at once.
function renderColumnSection(column, rows, open) {
  const about = ` ${column.kind} · ${formatCount(column.filled)} of ${formatCount(column.gaps)} filled`;
  const section = createElement("details", { class: "column" }, createElement("summary", {}, column.name, createElement("span", { class: "soft" }, about)));
  const draw = () => {
    if (section.children.length > 1) return;
    const charts = [
      column.validation?.sourceScores.length > 0 && renderSourceScores(column),
      sum(column.observed) > 0 && renderDistribution(column),
      column.validation?.cells.length > 0 && (column.isNumeric ? renderScatterPlot : renderConfusionTable)(column),
    ];
    section.append(renderMissingnessMap(column, rows), createElement("div", { class: "charts" }, charts));
  };
  section.addEventListener("toggle", draw);
  if ((section.open = open)) draw();
  return section;
}

function renderReviewPage(data) {
  const cells = decodeCells(data.review);
  const findings = data.notes.length > 0 && createElement("ul", { id: "findings" }, data.notes.map((note) => createElement("li", {}, note)));
  if (cells.length === 0) return [...renderHeadline(data, cells), findings].filter(Boolean);
  data.identifierColumn = findIdentifierColumn(data.schema);
  return [
    ...renderHeadline(data, cells),
    new ReviewList(data, cells).element,
    createElement("h2", { id: "summary" }, "Summary"), findings, ...renderColumnOverview(data),
    createElement("h2", {}, "Missingness patterns"), renderMissingnessPatterns(data),
    createElement("h2", {}, "Columns"), ...data.columns.map((column, i) => renderColumnSection(column, data.rows, i < 3)),
  ].filter(Boolean);
}
