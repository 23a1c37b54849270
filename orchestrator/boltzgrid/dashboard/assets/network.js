// The report's graph, with each DG's output and condition, and each edge's flow.

/** With more edges than this, only faults and the largest flows stand out. */
const MOST_EDGES = 40;

/** If it is `narrow`, an edge's label has room for its flow only. */
function networkFigure(grid, state, narrow) {
  const { names, links, colours, unit } = grid;
  const crowded = names.length > MOST_NAMES;
  const largest = Math.max(...state.setpoints.map(Math.abs), 1e-9);
  const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(largest)), 0), 6);
  const power = (value) => (value === null ? "?" : `${Number(value.toFixed(decimals)).toFixed(decimals)} ${unit}`);
  const { data, layout } = graphFigure({
    names, colours,
    links: links.map((link, i) => [...link, state.loss[i], state.delay_ms[i]]),
    details: state.setpoints.map(power),
    // A source that only listens cannot tell that nothing was sent.
    unmeasured: "not measured",
  });
  const [handles, nodes] = data.slice(-2);
  nodes.text = nodes.text.map((text, i) => (state.conditions[i] ? `${text}<br><b>${plain(state.conditions[i])}</b>` : text));
  const size = nodes.marker.size;
  Object.assign(nodes.marker, {
    symbol: state.conditions.map((condition) => (condition ? "x" : "circle")),
    size: state.conditions.map((condition) => (condition ? Math.max(size, 12) : size)),
    color: state.conditions.map((condition, i) => (condition && !grid.few ? "#D55E00" : nodes.marker.color[i])),
    opacity: 1,
    line: { width: 0 },
  });

  const flowFor = new Map(links.map(([sender, receiver], i) => [`${receiver} ${sender}`, state.flows[i]]));
  const arrows = handles.customdata.flatMap(([a, b], i) => {
    const along = (from, to, share) => ({
      x: nodes.x[from] + share * (nodes.x[to] - nodes.x[from]),
      y: nodes.y[from] + share * (nodes.y[to] - nodes.y[from]),
    });
    const onRim = names.length > 2 && (b - a === 1 || b - a === names.length - 1);
    const label = layout.annotations[i];
    if (label) {
      label.text = label.text.replace(/^[\d.]+/, (loss) => (loss > 1 && loss < 99 ? Math.round(loss) : loss)).replace(" · ", "<br>");
      // Inside the rim, a label leaves its edge free for the arrow.
      const { x, y } = along(a, b, 0.5);
      const inward = 1 - 0.26 / Math.hypot(x, y);
      if (onRim) Object.assign(label, { x: inward * x, y: inward * y, bgcolor: "rgba(0,0,0,0)" });
    }
    // The two ends agree only once the grid has settled.
    const [there, back] = [flowFor.get(`${a} ${b}`), flowFor.get(`${b} ${a}`)];
    if (there === null && back === null) return [];
    const flow = ((there ?? -back) - (back ?? -there)) / 2;
    const [from, to, amount] = flow >= 0 ? [a, b, flow] : [b, a, -flow];
    handles.hovertext[i] += `<br>${plain(`${names[from]} makes ${power(amount)} for ${names[to]}`)}`;
    if (label) label.text = `<b>${plain(power(amount))}</b>${narrow ? "" : `<br>${label.text}`}`;
    const angle = (Math.atan2(nodes.x[to] - nodes.x[from], nodes.y[to] - nodes.y[from]) * 180) / Math.PI;
    const { x, y } = along(from, to, onRim ? 0.58 : 0.82);
    // Between DGs that nearly touch, an arrow would hide them.
    const outward = onRim && crowded ? 1.05 : 1;
    return { x: outward * x, y: outward * y, angle, share: Math.min(amount / largest, 1) };
  });
  if (handles.x.length > MOST_EDGES) {
    for (const lines of data.slice(0, -2)) {
      if (lines.line.dash === "dot") lines.line.width = 2.5;
      else Object.assign(lines, { opacity: 0.45, line: { ...lines.line, dash: "solid" } });
    }
  }
  const strongest = arrows.sort((one, other) => other.share - one.share).slice(0, MOST_EDGES);
  const column = (key) => strongest.map((arrow) => arrow[key]);
  const longest = Math.min(Math.max(400 / names.length, 11), 20);
  data.splice(-2, 0, {
    x: column("x"), y: column("y"), name: "flow", mode: "markers", hoverinfo: "skip", showlegend: false,
    marker: {
      symbol: "arrow", angle: column("angle"), color: "#1c2128", opacity: 1, line: { width: 0 },
      size: column("share").map((share) => (share < 1e-3 ? 0 : longest * (0.4 + 0.6 * Math.sqrt(share)))),
    },
  });
  // Fixed, so that the graph holds still while its labels change.
  layout.xaxis = { ...layout.xaxis, range: crowded ? [-1.1, 1.1] : [-1.25, 1.25] };
  layout.yaxis = { ...layout.yaxis, range: crowded ? [-1.1, 1.1] : [-1.25, 1.3] };
  layout.margin = { ...layout.margin, t: 10 };
  return { data, layout: { ...layout, dragmode: false } };
}
