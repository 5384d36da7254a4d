// Queues and rates over time.

const SERIES_KINDS = new Map([
  ["queue_bytes", { title: "Queue depth", units: SIZE_UNITS }],
  ["goodput_gbps", { title: "Goodput of each sender", units: [[1, "Gb/s"]] }],
  ["rate_gbps", { title: "Rate allowed to each paced QP", units: [[1, "Gb/s"]] }],
  ["window_bytes", { title: "Congestion window of each QP", units: SIZE_UNITS }],
  ["alpha", { title: "DCQCN alpha" }],
]);

function seriesChart({ metric, sources, thinned, lines }, endNs) {
  const { title, units = [[1, ""]] } = SERIES_KINDS.get(metric) ?? { title: metric };
  const peak = greatest(lines.flatMap(({ points }) => points.map(([, value]) => value)));
  const [size, unit] = unitFor(peak, units);
  const dataset = ({ source, points }, index) => ({
    label: shorten(source, 44),
    data: points.map(([x, value]) => ({ x, y: value / size })),
    ...lineStyle(index),
    borderWidth: 1.3,
    pointRadius: points.length === 1 ? 3 : 0,
  });
  // Queues stay deepest first. By name, a QP tends to keep its colour from chart to chart.
  if (metric !== "queue_bytes") {
    lines.sort((a, b) => a.source.localeCompare(b.source, "en", { numeric: true }));
  }
  const caption = present([
    lines.length < sources && `The ${lines.length} with the highest peaks, of ${formatNumber(sources)}.`,
    thinned && "Thinned, keeping peaks and troughs.",
    (thinned || lines.length < sources) && "--series writes every sample.",
  ]).join(" ");
  return figure(metric, 290 + 11 * lines.length, () => {
    const config = scatterChart(title, lines.map(dataset), {
      x: axis("", formatTime, { min: 0, suggestedMax: endNs }),
      y: axis(unit, formatNumber, { beginAtZero: true }),
    }, ({ x, y }) => `${formatNumber(y)} ${unit} at ${formatTime(x)}`);
    config.options.plugins.legend.display = true;
    return config;
  }, caption);
}

function seriesSection({ series }) {
  const order = [...SERIES_KINDS.keys()].reverse();
  const charts = [...series ?? []].sort((a, b) => order.indexOf(b.metric) - order.indexOf(a.metric));
  const endNs = greatest(charts.flatMap(({ lines }) => lines.map(({ points }) => points.at(-1)[0])));
  return chartGrid(charts.map((chart) => seriesChart(chart, endNs)));
}
