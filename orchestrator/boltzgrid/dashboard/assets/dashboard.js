// Follows the feed, and redraws the page. The body gets `data-ready` after the first drawing.
// page.py joins the files of this folder into one module, which has all its imports here.
import { diagramFigure } from "boltzgrid/diagram";
import { addExportButtons } from "boltzgrid/export";
import { fleetTraces } from "boltzgrid/fleet";
import { graphFigure, MOST_NAMES } from "boltzgrid/graph";
import { away, draw, eventMarks, LinkedZoom, numbers, plain, zoomOut } from "boltzgrid/plots";

const part = (id) => document.getElementById(id);
const grid = JSON.parse(part("top").dataset.setup);
const samples = new SampleHistory(grid.historySeconds);
const view = part("view").elements;
const graph = part("graph").querySelector(".canvas");
const diagram = part("diagram")?.querySelector(".canvas");
const plots = [...part("plots").children].map((block) => [block.dataset.series, block.querySelector(".canvas")]);
const choose = part("controls") && connectControls(grid);
const drawnFigures = new Map();
let state, drawnState, ended, viewChanged;

function element(tag, content, className = "") {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...[content].flat());
  return made;
}

function say(sentences, tone) {
  const status = part("status");
  // A screen reader reads the status out at each change.
  if (status.textContent !== sentences.join("")) status.replaceChildren(...sentences.map((text) => element("p", text)));
  status.className = `banner ${tone}`;
}

function showText({ headline, tone, facts, events, alarms, notes }) {
  say([headline], tone);
  const fact = ([name, value]) => element("div", [element("dt", name), element("dd", value)]);
  part("facts").replaceChildren(...Object.entries(facts).map(fact));
  part("alarms").replaceChildren(...alarms.map(([title, words]) => element("li", [element("b", title), ` ${words}`])));
  part("notes").replaceChildren(...notes.map((words) => element("li", words)));
  if (events.at(-1)?.[0] === state?.events.at(-1)?.[0]) return;
  const row = ([number, at, what]) =>
    element("tr", [element("td", number, "text"), element("td", what, "text"), element("td", Number(at.toFixed(6)))]);
  part("events").querySelector("tbody").replaceChildren(...events.map(row).reverse());
  part("events").hidden = false;
}

async function drawIfChanged(canvas, figure) {
  const text = JSON.stringify(figure);
  if (drawnFigures.get(canvas) === text) return;
  drawnFigures.set(canvas, text);
  await draw(canvas, figure);
}

async function drawFigures() {
  const [shown, again] = [state, viewChanged];
  viewChanged = false;
  await drawIfChanged(graph, networkFigure(grid, shown, graph.clientWidth < 450));
  if (diagram) await drawIfChanged(diagram, diagramFigure({ ...grid, ...shown }));
  if (again || !view.pause.checked || !drawnState) {
    const options = { grid, samples, events: shown.events, span: Number(view.span.value), dg: view.dg.value };
    const drag = view.pause.checked || ended ? {} : { dragmode: false };
    for (const [key, canvas] of plots.filter(([, canvas]) => again || !drawnState || away(canvas) === 0)) {
      const { data, layout } = timeFigure(key, options);
      await draw(canvas, { data, layout: { ...layout, ...drag } });
    }
  }
  if (!drawnState) await afterFirstDrawing();
  drawnState = shown;
}

async function afterFirstDrawing() {
  const zoom = new LinkedZoom();
  for (const canvas of [graph, diagram, plots[0][1]].filter(Boolean)) addExportButtons(canvas);
  diagram?.on("plotly_doubleclick", () => zoomOut(diagram));
  for (const [, canvas] of plots) {
    await zoom.add(canvas);
    canvas.on("plotly_doubleclick", () => (viewChanged = true));
  }
  if (choose) {
    graph.on("plotly_click", ({ points }) => choose(points[0].customdata));
    diagram?.on("plotly_click", ({ points: [{ customdata }] }) => Number.isInteger(customdata) && choose(customdata));
    // A step that shows in the plots, whatever the unit.
    const demand = Math.abs(samples.frames.at(-1).series.demand[0]);
    document.forms.dg.elements.change.value = Number((demand / 10).toPrecision(1)) || 1;
    part("controls").disabled = Boolean(ended);
  }
  document.body.dataset.ready = "";
}

function finish(sentences, tone) {
  source.close();
  ended = viewChanged = true;
  say(sentences, tone);
  if (choose) part("controls").disabled = part("stop").disabled = true;
}

const source = new EventSource("frames");
source.addEventListener("samples", ({ data }) => samples.add(JSON.parse(data)));
source.addEventListener("state", ({ data }) => {
  const newest = JSON.parse(data);
  showText(newest);
  state = newest;
});
source.addEventListener("end", ({ data }) => finish(JSON.parse(data), state?.tone ?? "warning"));
source.addEventListener("replaced", () => {
  finish(["The grid has changed, so this page loads again."], "warning");
  setTimeout(() => location.reload(), 1000); // By then the old page's server has made way.
});
source.onerror = () => finish(["The connection to the run is lost.", "Reload to try again."], "bad");
part("view").onchange = () => (viewChanged = true);

const news = (state) => String([state?.events.at(-1), state?.conditions, state?.tone]);
for (;;) {
  await new Promise(requestAnimationFrame); // Never comes in a hidden tab.
  const began = performance.now();
  if (state && samples.frames.length > 0 && (state !== drawnState || viewChanged)) await drawFigures();
  // The browser shares the processor with the run, so with no news it draws for a fifth of the time.
  const restUntil = began + 5 * (performance.now() - began);
  do await new Promise((resume) => setTimeout(resume, 100));
  while (performance.now() < restUntil && !viewChanged && news(state) === news(drawnState));
}
