// Saves plots as SVG, PNG and CSV.
import { numbers } from "boltzgrid/plots";

/** The same on every screen, so that a paper's figures match. The PNG has three times the pixels. */
const SIZE = { width: 720, height: 420 };

export function saveText(filename, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" }));
  link.download = filename;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Adds to the header of `canvas` a button for each format, which saves what it shows at that moment. */
export function addExportButtons(canvas, withCsv = false) {
  const header = canvas.previousSibling;
  const title = header.textContent;
  const formats = withCsv ? ["svg", "png", "csv"] : ["svg", "png"];
  const filename = title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
  for (const format of formats) {
    const button = header.appendChild(document.createElement("button"));
    button.textContent = format.toUpperCase();
    button.ariaLabel = `Save ${title} as ${button.textContent}`;
    button.onclick = () => format === "csv"
      ? saveText(`${filename}.csv`, csvOf(canvas))
      : Plotly.downloadImage(canvas, { ...SIZE, format, filename, scale: format === "png" ? 3 : 1 });
  }
}

/** The points of a plot, a row each. */
function csvOf({ data, layout }) {
  const axes = [layout.xaxis?.title?.text ?? "x", layout.yaxis?.title?.text ?? "y"];
  const rows = [["series", "node", ...axes.map(unmarked)].map(cell).join()];
  for (const trace of data.filter(({ x, y, hoverinfo }) => x && y && hoverinfo !== "skip")) {
    const [x, y] = [numbers(trace.x), numbers(trace.y)];
    const series = cell(unmarked(trace.meta?.label ?? trace.name ?? ""));
    // Further digits of a single-precision number would be noise.
    const written = (values, i) => (values instanceof Float32Array ? Number(values[i].toPrecision(7)) : values[i]);
    for (let i = 0; i < y.length; i++) {
      if (!Number.isFinite(y[i])) continue;
      const row = [series, cell(trace.customdata?.[i] ?? ""), cell(written(x, i)), written(y, i)].join();
      if (row !== rows.at(-1)) rows.push(row);
    }
  }
  return `\ufeff${rows.join("\n")}\n`;
}

const unmarked = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

/** Quoted, and behind an apostrophe where a spreadsheet would see a formula. */
const cell = (value) => typeof value === "number"
  ? value
  : `"${String(value).replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
