// The plots of a finished analysis: its shapes and sweep, or two algorithms' SSQ curves.

import { colour, draw, pageData, token } from "../dashboard/plots.js";
import { profiles } from "../live/profiles.js";
import { counted, day } from "../live/words.js";

const run = pageData("analysis-data");

if (run.shapes.length) draw("profiles", () => profiles(run.shapes, run.normalisation));

for (const element of document.querySelectorAll("[data-measure]")) {
  const { measure } = element.dataset;
  const ks = run.sweep.map((row) => row.k);
  const mark = (k, dash, color) => ({ type: "line", x0: k, x1: k, yref: "paper", y0: 0, y1: 1, line: { width: 1.5, dash, color } });
  draw(element, () => ({
    data: [
      {
        x: ks,
        y: run.sweep.map((row) => row[measure]),
        mode: "lines+markers",
        line: { color: token("accent") },
        hovertemplate: `k = %{x}: %{y:${measure === "smallest" ? ".1%" : ",.4~r"}}<extra></extra>`,
      },
    ],
    layout: {
      xaxis: { title: { text: "k" }, range: [0.5, ks.at(-1) + 0.5], dtick: Math.ceil(ks.length / 10), zeroline: false },
      yaxis: { rangemode: "tozero", tickformat: measure === "smallest" ? "~%" : "" },
      shapes: [mark(run.clusters, "solid", token("text")), mark(run.paper_clusters, "dot", token("muted"))],
    },
  }));
}

/** The mean over all profiles of the batches that have a value. */
function mean(values) {
  const sizes = run.profiles.map((size, at) => (values[at] === null ? 0 : size));
  return sizes.reduce((sum, size, at) => sum + size * values[at], 0) / sizes.reduce((a, b) => a + b);
}

for (const element of document.querySelectorAll("[data-curves]")) {
  const curve = (name, position, dash) => {
    const y = run.curves[name][element.dataset.curves];
    return {
      name: Number.isNaN(mean(y)) ? name : `${name} (mean ${mean(y).toPrecision(3)})`,
      x: y.map((_, at) => at + 1),
      y,
      text: run.dates.map((date, at) => `${counted(run.profiles[at], "profile")} around ${day(date)}`),
      mode: y.length < 40 ? "lines+markers" : "lines",
      line: { color: colour(position), width: 2, dash },
      hovertemplate: position ? "%{y:.4~g}" : "%{y:.4~g}<br>%{text}",
    };
  };
  draw(element, () => ({
    data: [curve("CluStream", 1, "dot"), curve("DACluStream", 0, "solid")],
    layout: {
      hovermode: "x unified",
      xaxis: { title: { text: "Batch" }, zeroline: false, ...(run.dates.length < 8 && { dtick: 1 }) },
      yaxis: { title: { text: "SSQ per profile" }, rangemode: "tozero", exponentformat: "power" },
    },
  }));
}
