// The plots against time, as Plotly figures.

/** Points in one plot, of all DGs together. More would slow the page, and take the run's processor. */
const POINT_BUDGET = 20_000;
/** In percent. A log scale has no zero. */
const LOG_FLOOR = 1e-6;

/** The plot of the series `key` over the last `span` seconds. `dg` is a DG's number, or "" for all. */
function timeFigure(key, { grid, samples, events, span, dg }) {
  const start = Math.max(samples.end - span, 0);
  const whole = (series, name, color, dash = "solid", floor = -Infinity) => {
    const { x, y } = samples.line(series, 0, start, span / 500);
    return { x, y: y.map((value) => Math.max(value, floor)), name, mode: "lines", line: { color, dash, width: 1.75 } };
  };
  const fleet = (series, style = {}) => {
    const chosen = dg === "" ? "" : grid.names[dg];
    if (!grid.series.includes(series) || (style.onlyChosen && !chosen)) return [];
    const step = span / Math.min(500, POINT_BUDGET / 2 / (chosen ? 1 : grid.names.length));
    const lines = grid.names.map((name, i) => ({ name, ...(!chosen || name === chosen) && samples.line(series, i, start, step) }));
    return fleetTraces({ lines, colours: grid.colours, ...style }, chosen);
  };
  const guide = (name, level) => ({
    x: [start, start + span], y: [level, level], name,
    mode: "lines", line: { color: "#59636e", dash: "longdash", width: 1 }, hoverinfo: "skip",
  });
  const unnamed = (series) => fleet(series).map((trace) => ({ ...trace, showlegend: false }));
  const [blue, red] = ["#0072B2", "#D55E00"];
  const [title, data, axis] = {
    setpoint: () => [
      `set-point (${grid.unit})`,
      [...fleet("setpoint"), ...fleet("target", { dash: "dash", label: "target", onlyChosen: !grid.few })],
    ],
    fitness: () => ["fitness f", unnamed("fitness")],
    price: () => [grid.priceTitle, unnamed("price"), { pad: 0.01 * Math.abs(samples.frames.at(-1).series.price[0]) }],
    max_loading: () => ["% of rating", [whole("max_loading", "fullest line", blue), guide("rating", 100)], { pad: 5 }],
    frequency: () => ["frequency (Hz)", [whole("frequency", "frequency", blue)], { pad: 0.01 }],
    generation: () => [
      `power (${grid.unit})`,
      [whole("generation", "generation", blue), whole("demand", "demand", red, "dash")],
      { pad: 0.01 * Math.abs(samples.frames.at(-1).series.demand[0]) },
    ],
    imbalance: () => [
      "% of demand",
      [
        whole("imbalance", "imbalance", blue, "solid", LOG_FLOOR),
        whole("distance", "distance", red, "dot", LOG_FLOOR),
        guide(`${grid.tolerancePercent} %`, grid.tolerancePercent),
      ],
      { type: "log", range: [Math.log10(LOG_FLOOR) - 0.3, 2.3], dtick: 2 },
    ],
  }[key]();
  const { pad, ...yaxis } = axis ?? {};
  // A settled grid would otherwise fill the plot with rounding errors.
  if (pad && Number.isFinite(data[0].y.at(-1))) yaxis.autorangeoptions = { include: [data[0].y.at(-1) - pad, data[0].y.at(-1) + pad] };
  return {
    data,
    layout: {
      xaxis: { title: { text: "time (s)" }, range: [start, start + span] },
      yaxis: { title: { text: plain(title) }, ...yaxis },
      margin: { l: 56, t: 18, b: 40 },
      ...eventMarks(events.filter(([, at]) => at >= start), [start, start + span], 0.05, false),
    },
  };
}
