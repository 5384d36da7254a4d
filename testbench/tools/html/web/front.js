// A sweep's goals against one another, and the points that no other beats.

const goalWords = ({ metric, goal }) => `the ${goal === "maximise" ? "greatest" : "least"} ${metric}`;
const meanOf = (point, metric) => own(point.metrics, metric)?.mean;

function frontChart({ goals, keys, points, partial }, across, up) {
  const dots = points
    .map((point) => ({ x: meanOf(point, across), y: meanOf(point, up), point }))
    .filter(({ x, y }) => isNumber(x) && isNumber(y))
    .sort((a, b) => a.x - b.x);
  const passed = ({ point }) => point.status === "passed";
  const settings = ({ point }) => point.values.map(({ text }, index) => `${keys[index].key}=${text}`).join(" ");
  const scale = (metric, values) => (least(values) > 0 && greatest(values) > 100 * least(values)
    ? logAxis(`${metric} (log scale)`, formatNumber, values)
    : axis(metric, formatNumber, { grace: "5%" }));
  return figure(up === goals[1]?.metric ? "front" : `front: ${up}`, 420, () => {
    const datasets = [
      {
        // Steps join only two goals: they bound what the front's points reach.
        ...lineStyle(0), label: goals.length > 1 ? "Pareto front" : "best", pointRadius: 5, order: -1,
        showLine: goals.length === 2, stepped: goals[0].goal === "maximise" ? "after" : "before",
        data: dots.filter(({ point }) => point.on_front),
      },
      {
        ...lineStyle(7), label: "passed, but beaten", showLine: false,
        data: dots.filter((dot) => passed(dot) && !dot.point.on_front),
      },
      {
        label: "did not pass", borderColor: ALARM, borderWidth: 1.5, pointStyle: "crossRot", pointRadius: 5,
        data: dots.filter((dot) => !passed(dot)),
      },
    ].filter(({ data }) => data.length > 0);
    const scales = { x: scale(across, dots.map(({ x }) => x)), y: scale(up, dots.map(({ y }) => y)) };
    const config = scatterChart(`${partial ? "PARTIAL: " : ""}${goals.length > 1 ? "Pareto front" : "The best point"}`,
      datasets, scales, (dot) => `${settings(dot)} (${formatNumber(dot.x)}, ${formatNumber(dot.y)})`);
    config.options.plugins.legend.display = true;
    return config;
  });
}

const DESIGN_SHAPES = ["circle", "rect", "triangle", "rectRot"];
const isPrice = (metric) => /\.(area|power)\./.test(metric);

/** Labelled points keep their colours in a chart of each other goal against each price. */
function designCharts({ keys, points, partial }, goals) {
  const labelAt = keys.findIndex(({ key }) => key === "label");
  const [prices, gains] = [goals.filter(isPrice), goals.filter((metric) => !isPrice(metric))];
  if (labelAt < 0 || points.length > PALETTE.length || prices.length === 0 || gains.length === 0) return null;
  const designs = (dataOf) => points.map((point, index) => ({
    ...lineStyle(index), showLine: false, pointRadius: 6, data: dataOf(point),
    label: point.values[labelAt].text + (point.status === "passed" ? "" : ` (${point.status})`),
    pointStyle: point.status === "passed" ? DESIGN_SHAPES[index % DESIGN_SHAPES.length] : "crossRot",
    backgroundColor: `${PALETTE[index]}55`,
  }));
  const legend = figure("front", 110, () => {
    const hidden = { display: false };
    const title = partial ? "PARTIAL: designs" : "Designs";
    const config = scatterChart(title, designs(() => []), { x: hidden, y: hidden }, () => null);
    config.options.plugins.legend = { display: true, position: "top", labels: { usePointStyle: true } };
    return config;
  });
  const chart = (price, gain) => halfWidth(figure("front", 250, () => {
    const datasets = designs((point) => [{ x: meanOf(point, price), y: meanOf(point, gain) }]
      .filter(({ x, y }) => isNumber(x) && isNumber(y)));
    const ys = datasets.flatMap(({ data }) => data.map(({ y }) => y));
    const y = least(ys) > 0 && greatest(ys) > 10 * least(ys)
      ? logAxis("log scale", formatNumber, ys)
      : axis("", formatNumber, { beginAtZero: true, grace: "5%" });
    const config = scatterChart(gain, datasets, { x: axis(price, formatNumber, { grace: "8%" }), y },
      (dot) => `${formatNumber(dot.x)}, ${formatNumber(dot.y)}`);
    config.options.plugins.legend.display = false;
    return config;
  }));
  return [legend, chartGrid(gains.flatMap((gain) => prices.map((price) => chart(price, gain))))];
}

function frontSection(summary) {
  const { goals = [], metrics, points } = summary;
  if (goals.length === 0) return null;
  const [first, ...others] = goals.map(({ metric }) => metric);
  const against = others.length > 0 ? others : metrics.filter((metric) => metric !== first).slice(0, 1);
  const front = points.filter(({ on_front: isOnFront }) => isOnFront)
    .sort((a, b) => meanOf(a, first) - meanOf(b, first));
  return [
    note(`Of the points that passed, those that no other beats for ${goals.map(goalWords).join(" and ")}.`),
    designCharts(summary, [first, ...others]) ??
      chartGrid(against.map((metric) => frontChart(summary, first, metric))),
    table("front", [...keyColumns(summary), ...metricColumns(summary)], front) ?? html("b", { class: "bad" }, "None."),
  ];
}
