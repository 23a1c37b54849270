// The electrical network as a Plotly figure: buses, the DGs on them, and lines styled by their loading.
import { MOST_NAMES } from "boltzgrid/graph";
import { plain } from "boltzgrid/plots";

const INK = "#1c2128";
/** Widths, dashes and marks repeat what the colours say. The last is drawn on top. */
const LEVELS = {
  unrated: { name: "no rating", color: "#9aa4ae", width: 1, dash: "dot" },
  unknown: { name: "not known", color: "#000000", width: 1, dash: "dash" },
  light: { name: "under 50 %", color: "#9aa4ae", width: 1.25 },
  half: { name: "50 to 80 %", color: "#56B4E9", width: 2.25 },
  heavy: { name: "80 to 100 %", color: "#0072B2", width: 3.25 },
  full: { name: "full", color: "#E69F00", width: 5, symbol: "diamond", fill: "#fff" },
  overloaded: { name: "overloaded", color: "#D55E00", width: 6.5, symbol: "x", fill: INK },
};
const MOST_DG_LABELS = 16;
const MOST_LISTED = 12;

const percent = (share) => `${(100 * share).toFixed(1)} %`;
const rounded = (value) => Number(value.toPrecision(5));

function levelOf(rating, loading, tolerance) {
  if (!rating) return LEVELS.unrated;
  if (loading === null) return LEVELS.unknown;
  const size = Math.abs(loading);
  if (size >= 1 - tolerance) return size > 1 + tolerance ? LEVELS.overloaded : LEVELS.full;
  return size >= 0.8 ? LEVELS.heavy : size >= 0.5 ? LEVELS.half : LEVELS.light;
}

/**
 * `diagram` is diagram.py's. Per line of it, `loadings` are signed and `overloads` may hold [peak, seconds].
 * The other lists are per DG, and null is what is not known. A clicked bus's `customdata` is its first DG.
 */
export function diagramFigure({ diagram, loadings, overloads = [], names, colours, unit, setpoints, prices, conditions = [] }) {
  const { buses, x, y, ends, ratings, tolerance } = diagram;
  const power = (value) => (value === null ? "?" : `${rounded(value)} ${unit}`);
  const named = buses.length <= MOST_NAMES;
  const scale = Math.max(Math.min(1, (MOST_NAMES / buses.length) ** 0.25), 0.6);

  const lines = middlesOf(diagram).map((middle, i) => {
    const [loading, [a, b]] = [loadings[i], ends[i]];
    const level = levelOf(ratings[i], loading, tolerance);
    const [from, to] = loading < 0 ? [b, a] : [a, b];
    const size = Math.abs(loading);
    const words = !ratings[i] || loading === null
      ? [`bus ${buses[a]} – ${buses[b]}: ${level.name}`]
      : [`bus ${buses[from]} → ${buses[to]}: ${power(size * ratings[i])}`, `${percent(size)} of ${power(ratings[i])}`];
    if (overloads[i]) words.push(`overloaded for ${overloads[i][1]} s, at up to ${percent(overloads[i][0])}`);
    return { ...middle, a, b, level, words };
  });
  const levels = Object.values(LEVELS).flatMap((level) => {
    const { name, color, width, dash, symbol, fill } = level;
    const own = lines.filter((line) => line.level === level);
    const along = (axis) => own.flatMap((line) => [diagram[axis][line.a], line[axis], diagram[axis][line.b], null]);
    const marker = { symbol, color: fill, opacity: 1, line: { color: INK, width: 1 }, size: own.flatMap(() => [0, 12 * scale, 0, 0]) };
    return own.length === 0 ? [] : {
      name, x: along("x"), y: along("y"), line: { color, dash, width: width * scale }, hoverinfo: "skip",
      mode: "lines", legendgroup: name, showlegend: !symbol, ...(symbol && { mode: "lines+markers", marker }),
    };
  });
  // Only the middles have marks, so the legend needs traces of its own.
  const keys = levels.filter(({ marker }) => marker)
    .map((trace) => ({ ...trace, x: [null], y: [null], marker: { ...trace.marker, size: 11 }, showlegend: true }));
  const handles = {
    name: "lines", x: lines.map((line) => line.x), y: lines.map((line) => line.y),
    hovertext: lines.map(({ words }) => words.map(plain).join("<br>")),
    marker: { size: 10, color: "#59636e", opacity: 0 }, mode: "markers", hoverinfo: "text", showlegend: false,
  };

  const dgsAt = buses.map(() => []);
  diagram.dg_buses.forEach((bus, dg) => dgsAt[bus]?.push(dg));
  const about = (dg) => `${names[dg]}: ${[power(setpoints[dg]), prices[dg] !== null && `price ${rounded(prices[dg])}`, conditions[dg]]
    .filter(Boolean).join(", ")}`;
  const listed = (dgs) => [...dgs.slice(0, MOST_LISTED).map(about), ...(dgs.length > MOST_LISTED ? [`${dgs.length - MOST_LISTED} more`] : [])];
  const labelled = dgsAt.filter((dgs) => dgs.length > 0).length <= MOST_DG_LABELS;
  const label = (bus) => {
    const dgs = labelled ? dgsAt[bus] : [];
    const who = dgs.length > 2 ? `${dgs.length} DGs` : dgs.map((dg) => plain(names[dg])).join(", ");
    return [named && String(buses[bus]), who && `<b>${who}</b>`].filter(Boolean).join(" ");
  };
  const points = (name, own, marker) => ({
    name, x: own.map((bus) => x[bus]), y: own.map((bus) => y[bus]), marker: { opacity: 1, ...marker },
    text: own.map(label), textposition: own.map((bus) => freeSide(bus, lines, diagram)), textfont: { size: 11 },
    hovertext: own.map((bus) => [`bus ${buses[bus]}`, ...listed(dgsAt[bus])].map(plain).join("<br>")),
    customdata: own.map((bus) => dgsAt[bus][0]),
    mode: "markers+text", hoverinfo: "text", showlegend: false, cliponaxis: false,
  });
  const [bare, sites] = [false, true].map((has) => [...buses.keys()].filter((bus) => dgsAt[bus].length > 0 === has));
  const nodes = [
    points("buses", bare, { size: 6 * scale, color: "#59636e" }),
    points("DGs", sites, {
      size: 12 * scale, line: { color: "#fff", width: 1 },
      symbol: sites.map((bus) => (dgsAt[bus].some((dg) => conditions[dg]) ? "square-open" : "square")),
      // One colour for all would be taken for that of a loading.
      color: sites.map((bus) => (colours.length > 1 && dgsAt[bus].length === 1 ? colours[dgsAt[bus][0] % colours.length] : INK)),
    }),
  ];
  return {
    data: [...levels, ...keys, handles, ...nodes],
    layout: {
      // Plotly leaves no room for labels.
      xaxis: { visible: false, autorangeoptions: { include: [Math.min(...x), Math.max(...x)].map((end) => end * (labelled ? 1.3 : 1)) } },
      // The network is stretched to fill the plot, but a straight feeder stays straight.
      yaxis: { visible: false, autorangeoptions: { include: [-Math.max(...x) / 3, Math.max(...x) / 3] } },
      margin: { l: 24, r: 24, t: 12, b: 44 },
      legend: { x: 0.5, xanchor: "center" },
      showlegend: true, uirevision: "diagram",
    },
  };
}

/** Lines between the same two buses bend apart, so that each shows. */
function middlesOf({ x, y, ends }) {
  const pairs = ends.map(([a, b]) => [Math.min(a, b), Math.max(a, b)]);
  const counts = new Map();
  const places = pairs.map(String).map((pair) => counts.set(pair, (counts.get(pair) ?? 0) + 1).get(pair));
  return pairs.map(([a, b], i) => {
    const count = counts.get(String([a, b]));
    const bend = ((places[i] - (count + 1) / 2) * 0.5) / count;
    return { x: (x[a] + x[b]) / 2 - bend * (y[b] - y[a]), y: (y[a] + y[b]) / 2 + bend * (x[b] - x[a]) };
  });
}

const SIDES = ["middle right", "top right", "top center", "top left", "middle left", "bottom left", "bottom center", "bottom right"];

/** The side of a bus that is farthest from its lines, where a label hides least. */
function freeSide(bus, lines, { x, y }) {
  const angles = lines.filter(({ a, b }) => a === bus || b === bus).map((line) => Math.atan2(line.y - y[bus], line.x - x[bus]));
  const crowding = SIDES.map((_, side) => Math.max(-1, ...angles.map((angle) => Math.cos(angle - (side * Math.PI) / 4))));
  return SIDES[crowding.indexOf(Math.min(...crowding))];
}
