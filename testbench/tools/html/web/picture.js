// Charts as PNG, for the button on each and for `scripts/plot`.

const PICTURE_WIDTH = 760;
const PICTURE_MARGIN = 10;

/** Lets a figure share its row of a picture with another. */
function halfWidth(shown) {
  configOf.get(shown.querySelector("canvas")).width = PICTURE_WIDTH / 2;
  return shown;
}

/** A data URL of the charts, in rows, whatever the size of the window. */
function pictureOf(shown) {
  let [left, top, bottom] = [PICTURE_WIDTH, 0, 0];
  const parts = shown.map((canvas) => {
    const { config, height, width = PICTURE_WIDTH } = configOf.get(canvas);
    if (left + width > PICTURE_WIDTH) [left, top] = [0, bottom];
    const part = { config, height, width, x: PICTURE_MARGIN + left, y: top };
    [left, bottom] = [left + width, Math.max(bottom, top + height)];
    return part;
  });
  const picture = html("canvas", { width: PICTURE_WIDTH + 2 * PICTURE_MARGIN, height: bottom + PICTURE_MARGIN });
  const context = picture.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, picture.width, picture.height);
  for (const { config, height, width, x, y } of parts) {
    const fixed = config();
    Object.assign(fixed.options, { responsive: false, devicePixelRatio: 1 });
    const chart = new Chart(html("canvas", { width, height }), fixed);
    context.drawImage(chart.canvas, x, y);
    chart.destroy();
  }
  return picture.toDataURL("image/png");
}

/** At `#plot=NAME` the page becomes that chart's data URL, or else the reason why not. */
function answerPlotRequest(hasDefault) {
  if (!location.hash.startsWith("#plot=")) return;
  const wanted = decodeURIComponent(location.hash.slice("#plot=".length));
  const all = canvases();
  const chosen = all.filter(({ dataset }) => (wanted ? dataset.chart === wanted : hasDefault));
  let answer;
  if (chosen.length > 0) {
    answer = { "data-picture": pictureOf(chosen) };
  } else {
    const problem = wanted ? `no chart is named ${wanted}` : "name a chart";
    const names = all.map(({ dataset }) => dataset.chart).join(", ") || "none";
    // In base 64, so that reading it takes no HTML parser.
    const bytes = new TextEncoder().encode(`${problem}; this page has: ${names}`);
    answer = { "data-refusal": btoa(String.fromCharCode(...bytes)) };
  }
  document.body.replaceChildren(html("output", answer));
}
