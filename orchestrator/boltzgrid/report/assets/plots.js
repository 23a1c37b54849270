// Draws Plotly figures in one style, and keeps their time axes together.

const AXIS = {
  gridcolor: "#e9edf1", linecolor: "#59636e", showline: true, zeroline: false, ticks: "outside", ticklen: 4,
  automargin: true, exponentformat: "power", minexponent: 4, hoverformat: ".6~g", title: { standoff: 8 },
};
const TEMPLATE = {
  layout: {
    font: { family: "Helvetica, Arial, sans-serif", size: 12, color: "#1c2128" },
    margin: { l: 68, r: 12, t: 24, b: 44 },
    xaxis: AXIS,
    yaxis: AXIS,
    hovermode: "closest",
    hoverlabel: { namelength: -1 },
    legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom" },
    annotationdefaults: { font: { size: 11, color: "#59636e" } },
  },
};
/** Plotly's default differs between its releases. */
export const DOUBLE_CLICK_MS = 300;
const CONFIG = {
  responsive: true, displayModeBar: false, showTips: false, doubleClick: false, doubleClickDelay: DOUBLE_CLICK_MS,
};

/** Text in the form that Plotly shows to the letter. */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** The numbers of a list, or of what figures.packed made. */
export function numbers(values) {
  if (values.bdata === undefined) return values;
  const text = atob(values.bdata);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new { f4: Float32Array, f8: Float64Array }[values.dtype](bytes.buffer);
}

/**
 * Marks each of `events`, a [number, seconds, what happened], on an x axis from `start` to `end`. Numbers that are
 * nearer than `gap`, a share of the axis, would overlap. With `inWords`, a lone short event is spelt out.
 */
export function eventMarks(events, [start, end], gap = 0.03, inWords = true) {
  const line = { color: "#59636e", width: 1, dash: "dashdot" };
  const path = events.map(([, at]) => `M${at.toFixed(9)},0L${at.toFixed(9)},1`).join("");
  let freeFrom = -Infinity;
  const labelled = events.filter(([, at]) => at >= freeFrom && (freeFrom = at + gap * (end - start)));
  const words = (number, x, what) => inWords && events.length === 1 && what.length <= 30
    ? { text: plain(what), xanchor: 2 * x < start + end ? "left" : "right" }
    : { text: String(number), hovertext: plain(what) };
  return {
    shapes: path ? [{ type: "path", path, yref: "paper", layer: "below", line }] : [],
    annotations: labelled.map(([number, x, what]) => ({
      x, y: 1, yref: "paper", yanchor: "bottom", showarrow: false, ...words(number, x, what),
    })),
  };
}

/** Draws a figure in `canvas`, or updates the one that is there. */
export function draw(canvas, { data, layout: { events, ...layout } = {} }) {
  // On a touch screen, a drag has to scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  const marks = events && eventMarks(events, layout.xaxis.range);
  return Plotly.react(canvas, data, { template: TEMPLATE, dragmode, ...marks, ...layout }, CONFIG);
}

/** How far an element is from the screen, in pixels. */
export function away(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return Math.max(top - innerHeight, -bottom, 0);
}

/** Shows all of a plot again: `range` on the x axis if it is given, and otherwise whatever the data needs. */
export function zoomOut(canvas, range) {
  const x = range ? { "xaxis.range": [...range] } : { "xaxis.autorange": true };
  return Plotly.relayout(canvas, { ...x, "yaxis.autorange": true });
}

/** Plots that share their x range. `onChange` hears of each new one. */
export class LinkedZoom {
  canvases = [];

  constructor(onChange = () => {}) {
    this.onChange = onChange;
  }

  add(canvas) {
    this.canvases.push(canvas);
    canvas.on("plotly_relayout", () => {
      if (!shows(canvas, this.range)) this.show(canvas.layout.xaxis.range);
    });
    return this.show(this.range ?? canvas.layout.xaxis.range);
  }

  show(range) {
    if (String(range) !== String(this.range)) this.onChange((this.range = [...range]));
    const behind = this.canvases.filter((canvas) => !shows(canvas, range));
    return Promise.all(behind.map((canvas) => Plotly.relayout(canvas, { "xaxis.range": [...range] })));
  }

  reset(range) {
    this.onChange((this.range = [...range]));
    return Promise.all(this.canvases.map((canvas) => zoomOut(canvas, range)));
  }
}

const shows = (canvas, range) => String(canvas.layout.xaxis.range) === String(range);
