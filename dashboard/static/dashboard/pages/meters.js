import { clockAxis, clockTimes, draw, faded, pageData, token } from "../plots.js";

function drawMeanDay({ hours: [from, to], listed, all }) {
  const slots = listed.length;
  const trace = { x: clockTimes(slots), mode: "lines", hovertemplate: "%{y:,} kW" };
  const at = (hour) => Math.min((hour * slots) / 24, slots - 1);
  const shaded = from < to ? [[from, to]] : [[0, to], [from, 24]];
  draw("mean-day", () => ({
    data: [
      { ...trace, name: "Listed meters", y: listed, line: { color: token("accent"), width: 2.5 } },
      ...(all ? [{ ...trace, name: "All meters", y: all, line: { color: token("muted"), width: 1.5, dash: "dot" } }] : []),
    ],
    layout: {
      hovermode: "x unified",
      xaxis: clockAxis(slots, 6),
      yaxis: { ticksuffix: " kW", rangemode: "tozero" },
      shapes: shaded.map(([start, end]) => ({
        type: "rect",
        x0: at(start),
        x1: at(end),
        yref: "paper",
        y0: 0,
        y1: 1,
        fillcolor: faded(token("accent"), 0.1),
        line: { width: 0 },
      })),
    },
  }));
}

if (document.getElementById("plots")) drawMeanDay(pageData("plots"));
