// Brings the blocks of page.py to life. The body gets `data-shown` once the plots on the first screen are
// drawn, and `data-ready` once all are.
import { diagramFigure } from "boltzgrid/diagram";
import { addExportButtons, saveText } from "boltzgrid/export";
import { fleetTraces, unpack } from "boltzgrid/fleet";
import { graphFigure, MOST_NAMES } from "boltzgrid/graph";
import { away, DOUBLE_CLICK_MS, draw, LinkedZoom, zoomOut } from "boltzgrid/plots";

const dataOf = (block) => JSON.parse(block.querySelector("script").textContent);
const form = document.querySelector("form.controls");
const zoom = new LinkedZoom((range) => {
  [form?.from, form?.to].forEach((field, i) => {
    // Writing to a field would undo the selection that Tab has made in it.
    if (field && field.valueAsNumber !== range[i]) field.value = Number(range[i].toPrecision(6));
  });
});
const fleetPlots = [];
let wholeRun;

function choose(name) {
  form.dg.value = name;
  for (const redraw of fleetPlots) redraw();
}

async function start(block) {
  const canvas = block.querySelector(".canvas");
  const { graph, network, fleet: packed = [], data = [], layout = {} } = dataOf(block);
  const fleet = packed.map(unpack);
  const linked = "linked" in block.dataset;
  const traces = () => [...data, ...fleet.flatMap((lines) => fleetTraces(lines, form?.dg.value))];
  const range = layout.xaxis?.range?.slice();
  if (linked) wholeRun ??= range;

  canvas.classList.toggle("graph", Boolean(graph));
  canvas.classList.toggle("diagram", Boolean(network));
  canvas.classList.toggle("large", network?.diagram.buses.length > MOST_NAMES);
  await draw(canvas, graph ? graphFigure(graph) : network ? diagramFigure(network) : { data: traces(), layout });
  // A graph or a heat map has no lines to save as CSV.
  const hasLines = fleet.length > 0 || data.some(({ y }) => y);
  addExportButtons(canvas, hasLines);
  canvas.on("plotly_doubleclick", () => (linked ? zoom.reset(wholeRun) : zoomOut(canvas, range)));
  if (linked) await zoom.add(canvas);
  if (fleet.length > 0 && form) {
    fleetPlots.push(() => {
      const yaxis = { ...canvas.layout.yaxis, autorange: true };
      draw(canvas, { data: traces(), layout: { ...canvas.layout, yaxis } });
    });
    // The first click of a double click, which zooms out, must not choose a DG.
    let click;
    canvas.on("plotly_click", ({ points, event }) => {
      clearTimeout(click);
      if (event.detail < 2) click = setTimeout(choose, DOUBLE_CLICK_MS, points[0].customdata);
    });
    canvas.on("plotly_doubleclick", () => clearTimeout(click));
  }
}

for (const block of document.querySelectorAll(".download")) {
  block.firstChild.onclick = () => saveText(block.firstChild.value, dataOf(block));
}
if (form) {
  form.onsubmit = (event) => event.preventDefault();
  form.whole.onclick = () => wholeRun && zoom.reset(wholeRun);
  form.onchange = ({ target }) => {
    const range = [form.from.valueAsNumber, form.to.valueAsNumber];
    if (target === form.dg) choose(target.value);
    else if (range[0] < range[1]) zoom.show(range);
  };
}

// What the reader looks at comes first. The rest follows unasked, so that the page prints whole.
const waiting = [...document.querySelectorAll(".plot")];
while (waiting.sort((one, other) => away(one) - away(other)).length > 0) {
  await start(waiting.shift());
  if (waiting.every((block) => away(block) > 0)) document.body.dataset.shown = "";
  // Lets the browser paint and take input before the next is drawn.
  await new Promise((resume) => setTimeout(resume));
}
document.body.dataset.shown = document.body.dataset.ready = "";
