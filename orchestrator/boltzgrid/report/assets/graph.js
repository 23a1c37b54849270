// The communication graph as a Plotly figure: DGs on a circle, and edges styled by their loss.
import { plain } from "boltzgrid/plots";

/** Dashes and widths repeat what the colours say. */
const HEALTH = [
  { name: "no loss", upTo: 0, color: "#9aa4ae", dash: "solid", width: 1.5 },
  { name: "loss up to 5 %", upTo: 0.05, color: "#0072B2", dash: "solid", width: 2.5 },
  { name: "5 to 25 %", upTo: 0.25, color: "#E69F00", dash: "longdash", width: 2.5 },
  { name: "over 25 %", upTo: 1 - 1e-12, color: "#D55E00", dash: "dash", width: 3 },
  { name: "nothing arrived", upTo: 1, color: "#000000", dash: "dot", width: 3 },
];
export const MOST_NAMES = 40;
const MOST_EDGE_LABELS = 16;

const rounded = (value) => Number(value.toPrecision(3));

/**
 * `links` holds [sender, receiver, loss, delay in ms] for each direction, with indices into `names` and
 * null for what was not measured. `details` may add a line of text to each DG, and `unmeasured` is what an
 * edge with no loss figure says. A clicked point's `customdata` is a DG's index, or an edge's two.
 */
export function graphFigure({ names, links, colours, details = [], unmeasured = "nothing sent" }) {
  const measured = (loss, delay) =>
    loss === null ? unmeasured : `${rounded(100 * loss)} %${delay === null ? "" : ` · ${rounded(delay)} ms`}`;
  const edges = edgesOf(links);
  const angles = names.map((_, i) => (2 * Math.PI * i) / names.length);
  const [x, y] = [angles.map(Math.sin), angles.map(Math.cos)];
  const [named, labelled] = [names.length <= MOST_NAMES, edges.length <= MOST_EDGE_LABELS];
  const thinning = Math.max(Math.min(1, Math.sqrt(40 / edges.length)), 0.2);

  const lines = HEALTH.map(({ name, color, dash, width }, level) => {
    const own = edges.filter((edge) => HEALTH.findIndex(({ upTo }) => (edge.loss ?? 1) <= upTo) === level);
    const along = (axis) => own.flatMap(({ a, b }) => [axis[a], axis[b], null]);
    const line = { color, dash, width: width * thinning };
    return { name, x: along(x), y: along(y), mode: "lines", line, hoverinfo: "skip" };
  });
  // A little off the middle, where the edges across the circle all meet.
  const midway = (axis, { a, b }) => 0.56 * axis[a] + 0.44 * axis[b];
  const handles = {
    x: edges.map((edge) => midway(x, edge)),
    y: edges.map((edge) => midway(y, edge)),
    customdata: edges.map(({ a, b }) => [a, b]),
    hovertext: edges.map(({ directions }) => directions
      .map(([from, to, loss, delay]) => plain(`${names[from]} → ${names[to]}: ${measured(loss, delay)}`))
      .join("<br>")),
    marker: { size: 12, color: "#59636e", opacity: 0 },
    mode: "markers", hoverinfo: "text", showlegend: false,
  };
  const labels = names.map((name, i) => [name, details[i]].filter(Boolean).map(plain).join("<br>"));
  const side = (value, low, middle, high) => (value < -0.35 ? low : value > 0.35 ? high : middle);
  const nodes = {
    x, y, customdata: [...names.keys()], text: labels, cliponaxis: false,
    textposition: x.map((_, i) => `${side(y[i], "bottom", "middle", "top")} ${side(x[i], "left", "center", "right")}`),
    marker: { size: Math.max(3, Math.min(18, 700 / names.length)), color: x.map((_, i) => colours[i % colours.length]) },
    mode: named ? "markers+text" : "markers", hoverinfo: "text", showlegend: false,
  };
  const annotations = !labelled ? [] : edges.map((edge) => ({
    x: midway(x, edge), y: midway(y, edge), text: measured(edge.loss, edge.delay), showarrow: false, bgcolor: "#fff",
  }));
  return {
    data: [...lines.filter((trace) => trace.x.length > 0), handles, nodes],
    layout: {
      xaxis: { visible: false },
      yaxis: { visible: false, scaleanchor: "x" },
      margin: { l: named ? 36 : 8, r: named ? 36 : 8, t: 24, b: 44 },
      legend: { x: 0.5, xanchor: "center", itemsizing: thinning < 1 ? "constant" : "trace" },
      showlegend: true, annotations, uirevision: "graph",
    },
  };
}

/** Both directions of each edge together, with the worse loss and delay of the two. */
function edgesOf(links) {
  const edges = new Map();
  const worse = (one, other) => (one === null || other === null ? one ?? other : Math.max(one, other));
  for (const link of links) {
    const [a, b] = [Math.min(link[0], link[1]), Math.max(link[0], link[1])];
    const edge = edges.get(`${a} ${b}`) ?? { a, b, loss: null, delay: null, directions: [] };
    edge.directions.push(link);
    edges.set(`${a} ${b}`, { ...edge, loss: worse(edge.loss, link[2]), delay: worse(edge.delay, link[3]) });
  }
  return [...edges.values()];
}
