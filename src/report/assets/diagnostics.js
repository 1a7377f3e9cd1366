const kChainColors = ["var(--filled)", "var(--left)", "#1d8a66", "#9a5bc4", "#c43d6b", "#8f8410"];

const formatRHat = (rHat) => rHat?.toFixed(2) ?? "∞"; // JSON has null for infinity.
const convertToFractions = (counts) => counts.map((count) => count / (sum(counts) || 1));

// Observed values are bars. Each imputation is a curve, or for a category a thin bar.
function renderImputedDistributions(column, imputationCount) {
  const observed = convertToFractions(column.observed);
  const imputations = column.imputed.map(convertToFractions);
  const maximum = Math.max(...observed, ...imputations.flat());
  const plotted = imputations.length < imputationCount ? `each of the first ${imputations.length} imputations` : "each imputation";
  const caption = ["Values", createLegendKey("known", "observed"), createLegendKey("filled", plotted)];
  if (!column.isNumeric) {
    const imputed = observed.map((_, bin) => sum(imputations.map((fractions) => fractions[bin])) / imputations.length);
    const rows = [...column.labels, "all others"].map((text, bin) => [
      createCell(text),
      createCell(formatPercent(observed[bin]), "number"),
      createCell(formatPercent(imputed[bin]), "number"),
      createCell([createBar(observed[bin] / maximum, "known"), ...imputations.map((fractions) => createBar(fractions[bin] / maximum, "filled thin"))], "bars"),
    ]);
    return createFigure(caption, createTable(["", "#observed", "#imputed", ""], rows.filter((_, bin) => observed[bin] + imputed[bin] > 0)));
  }
  const step = 300 / observed.length;
  const y = (fraction) => 154 - (150 * fraction) / maximum;
  const bars = observed.map((fraction, bin) =>
    createShape("rect", { class: "known", x: step * (bin + 0.05), width: 0.9 * step, y: y(fraction), height: 154 - y(fraction) }));
  const curves = imputations.map((fractions) =>
    createShape("polyline", { class: "imputation", points: fractions.flatMap((fraction, bin) => [0.4, 0.6].map((offset) => [step * (bin + offset), y(fraction)])) }));
  const ends = [createLabel(0, 168, column.labels[0]), createLabel(300, 168, column.labels[1], "end")];
  return createFigure(caption, createChart("Observed and imputed values", bars, curves, ends));
}

function renderTraces({ trace: { chains, rHat }, isNumeric }, { sweepCount, burnInCount }) {
  const [low, high] = [Math.min(...chains.flat()), Math.max(...chains.flat())];
  const x = (sweep) => 36 + (260 * sweep) / Math.max(1, sweepCount - 1);
  const y = (value) => (high > low ? 148 - (130 * (value - low)) / (high - low) : 83);
  const burnIn = createShape("rect", { class: "burn-in", x: x(0), width: x(burnInCount) - x(0), y: 4, height: 150 });
  const lines = chains.map((values, i) =>
    createShape("polyline", { class: "chain", stroke: kChainColors[i % kChainColors.length], points: values.map((value, sweep) => [x(sweep), y(value)]) }));
  const labels = [
    ...[...new Set([low, high])].map((value) => createLabel(32, y(value) + 4, value.toFixed(2), "end")),
    createLabel(40, 14, "burn-in"),
    createLabel(36, 168, "1"),
    createLabel(166, 168, "sweep", "middle"),
    createLabel(296, 168, formatCount(sweepCount), "end"),
  ];
  const statistic = isNumeric ? "Standardized mean of the draws" : "Fraction of draws with the most frequent value";
  const axes = createShape("path", { class: "axis", d: "M36 4V154H296" });
  return createFigure([`${statistic}, by chain · R-hat ${formatRHat(rHat)}`], createChart("The chains' traces", burnIn, axes, lines, labels));
}

function renderConvergence({ hasConverged, maxRHat, sweepCount, burnInCount }) {
  const details = `The largest R-hat is ${formatRHat(maxRHat)} after ${formatCountedNoun(sweepCount, "sweep")}, of which the first ${formatCount(burnInCount)} are burn-in.`;
  const text = hasConverged
    ? `The sampler converged. ${details}`
    : `The sampler did not converge, so pooled intervals may be wrong. ${details} Look for traces that drift or stay apart.`;
  return createElement("p", { id: "convergence", class: hasConverged ? "lead" : "lead unsure" }, text);
}

function renderDiagnosticsPage({ name, rows, notes, imputationCount, columns, convergence }) {
  const countCells = (key) => sum(columns.map((column) => column[key]));
  const lines = columns.map((column) => [
    createCell(column.name, "value"),
    createCell(formatCount(column.missingCount), "number"),
    createCell(formatCount(column.imputedCount), "number"),
    createCell(column.trace ? formatRHat(column.trace.rHat) : "", "number"),
    createCell(formatCounts(column.reasons)),
  ]);
  const sections = columns.filter((column) => column.imputed.length > 0).map((column) =>
    createElement("details", { class: "column", open: "" },
      createElement("summary", {}, column.name, createElement("span", { class: "soft" }, ` ${column.kind} · ${formatCountedNoun(column.imputedCount, "imputed cell")}`)),
      createElement("div", { class: "charts" },
        renderImputedDistributions(column, imputationCount),
        column.trace && renderTraces(column, convergence))));
  const guidance =
    "Imputed values may rightly differ from observed ones, where the rows with gaps differ from the rest. Look for differences that those rows do not explain. " +
    "After the burn-in, the chains should overlap without a trend, and R-hat should be near 1.";
  return [
    createElement("p", { class: "soft" }, [name, formatCountedNoun(rows, "row"), "cellfill"].filter(Boolean).join(" · ")),
    createElement("h1", {}, `${formatCountedNoun(imputationCount, "imputation")} of ${formatCount(countCells("imputedCount"))} of ${formatCountedNoun(countCells("missingCount"), "gap")}`),
    convergence.sweepCount > 0 && renderConvergence(convergence),
    notes.length > 0 && createElement("ul", { id: "findings" }, notes.map((note) => createElement("li", {}, note))),
    columns.length > 0 && createElement("div", { id: "overview", class: "scroll" }, createTable(["Column", "#Gaps", "#Imputed", "#R-hat", "Left as they were"], lines)),
    ...(sections.length > 0 ? [createElement("h2", {}, "Columns"), createElement("p", { class: "soft" }, guidance), ...sections] : []),
  ].filter(Boolean);
}
