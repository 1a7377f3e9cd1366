const kMethodColors = { all: "var(--filled)", rules: "#b8560a", patterns: "#1d8a66", models: "#9a5bc4", lookup: "#c43d6b", llm: "#8f8410" };

function renderAccuracyPlot(scores) {
  const measure = scores[0].rouge1 === null ? "r2" : "exact";
  const rates = [...new Set(scores.map((score) => score.rate))].sort((a, b) => a - b);
  const methods = [...new Set(scores.map((score) => score.method))];
  const getColor = (method) => kMethodColors[method] ?? "var(--known)";
  const x = (rate) => 36 + 250 * (rates.length > 1 ? (rate - rates[0]) / (rates.at(-1) - rates[0]) : 0.5);
  const y = (value) => 148 - 142 * Math.max(0, value);
  const getScore = (method, rate) => scores.find((score) => score.method === method && score.rate === rate)?.[measure] ?? null;
  const lines = methods.flatMap((method) => {
    const points = rates.filter((rate) => getScore(method, rate) !== null).map((rate) => [x(rate), y(getScore(method, rate))]);
    const style = `fill:none;stroke:${getColor(method)};stroke-width:${method === "all" ? 2.5 : 1.2}`;
    return [createShape("polyline", { points, style }), ...points.map(([cx, cy]) => createShape("circle", { cx, cy, r: 2, style }))];
  });
  const ticks = [
    ...[0, 0.5, 1].map((value) => createLabel(24, y(value) + 4, value.toFixed(1), "end")),
    ...rates.map((rate) => createLabel(x(rate), 166, formatPercent(rate), "middle")),
  ];
  const rows = methods.map((method) => [
    createCell([createElement("span", { class: "key", style: `background:${getColor(method)}` }), method]),
    ...rates.map((rate) => createCell(getScore(method, rate)?.toFixed(2) ?? "", "number")),
  ]);
  const title = `${scores[0].column}: ${measure === "r2" ? "R²" : "share exactly right"}`;
  const axes = createShape("path", { class: "axis", d: "M28 4V148H296" });
  return createFigure([title], createChart(title, axes, lines, ticks), createTable(["hidden", ...rates.map((rate) => `#${formatPercent(rate)}`)], rows));
}

function renderEvaluationPage({ name, scores }) {
  const columns = [...new Set(scores.map((score) => score.column))];
  return [
    createElement("p", { class: "soft" }, `${name} · cellfill evaluate`),
    createElement("h1", {}, "Accuracy against the missing rate"),
    createElement("p", { class: "lead" }, "Known cells were hidden and filled again, by each source alone and by all together. Higher is better. An R² below 0 is drawn at 0."),
    createElement("div", { class: "charts" }, columns.map((column) => renderAccuracyPlot(scores.filter((score) => score.column === column)))),
  ];
}
