// Sends the controls' actions, and shows the answers.

/** Brings the controls to life, and returns a function that chooses a DG by its index, or an edge by its two. */
function connectControls({ names }) {
  const { dg, edge, network } = document.forms;
  const answer = document.getElementById("answer");
  const node = () => names[dg.elements.node.value];
  const ends = () => edge.elements.edge.value.split(" ").map((i) => names[i]);

  async function send(path, action) {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(action) };
    const { done, refused } = await fetch(path, request)
      .then((response) => response.json())
      .catch(() => ({ refused: "the run does not answer" }));
    answer.value = done ?? `Refused: ${refused}`;
    answer.classList.toggle("refused", !done);
  }

  dg.onsubmit = (event) => {
    event.preventDefault();
    send("act", { kind: "load", node: node(), change: dg.elements.change.valueAsNumber });
  };
  network.onsubmit = (event) => {
    event.preventDefault();
    const { latency, loss, one } = network.elements;
    const settings = { latency_ms: latency.valueAsNumber, loss: Number((loss.valueAsNumber / 100).toPrecision(12)) };
    send("act", { kind: "network", ...settings, ...(event.submitter === one && { edge: ends() }) });
  };
  for (const button of document.querySelectorAll("[data-start], [data-end]")) {
    const kind = button.dataset.start ?? button.dataset.end;
    const target = () => (kind === "outage" ? {} : kind === "cut" ? { edge: ends() } : { node: node() });
    button.onclick = () => send("act", { kind, end: "end" in button.dataset, ...target() });
  }
  document.getElementById("stop").onclick = () => send("stop", {});

  return (chosen) => {
    const select = Array.isArray(chosen) ? edge.elements.edge : dg.elements.node;
    select.value = [chosen].flat().join(" ");
    select.focus({ preventScroll: true });
  };
}
