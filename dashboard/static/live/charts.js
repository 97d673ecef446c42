// The live page's plots.

import { colour, draw, faded, plain, token } from "../dashboard/plots.js";
import { profiles } from "./profiles.js";
import { counted, day, figure, isoDate } from "./words.js";

const CHANGES_BATCHES = 60;
const column = (rows, name) => rows.map((row) => row[name]);

/** Batches have whole numbers, which Plotly would split while there are few. */
const batchAxis = (batches) => ({
  title: { text: "Batch" },
  zeroline: false,
  ...(batches.length < 8 ? { tickmode: "linear", dtick: 1 } : { tickmode: "auto" }),
});

export function drawProfiles(shapes, normalisation) {
  const placed = shapes.map((shape, position) => ({ ...shape, position }));
  draw("profiles", () => profiles(placed, normalisation));
}

export function drawSsq(history) {
  const curve = (name, field, line) => ({
    name,
    x: column(history, "number"),
    y: column(history, field),
    mode: history.length < 40 ? "lines+markers" : "lines",
    marker: { size: 5 },
    cliponaxis: false,
    line,
    hovertemplate: "%{y:.4~g}",
  });
  const text = history.map((batch) => `${counted(batch.profiles, "profile")} around ${day(batch.date)}`);
  draw("ssq", () => ({
    data: [
      curve("Before learning the batch", "ssq_before", { color: token("muted"), width: 1.5, dash: "dot" }),
      {
        ...curve("After", "ssq_after", { color: token("accent"), width: 2 }),
        text,
        hovertemplate: "%{y:.4~g}<br>%{text}",
      },
    ],
    layout: {
      hovermode: "x unified",
      xaxis: batchAxis(history),
      yaxis: { title: { text: "SSQ per profile" }, rangemode: "tozero", exponentformat: "power" },
    },
  }));
}

export function drawChanges(history) {
  const batches = history.slice(-CHANGES_BATCHES);
  const bars = (name, sign, color) => ({
    type: "bar",
    name,
    x: column(batches, "number"),
    y: batches.map((batch) => sign * batch[name.toLowerCase()]),
    customdata: column(batches, name.toLowerCase()),
    marker: { color },
    hovertemplate: "%{customdata}",
  });
  draw("changes", () => ({
    data: [bars("Created", 1, token("accent")), bars("Merged", -1, token("excluded")), bars("Deleted", -1, token("bad"))],
    layout: {
      barmode: "relative",
      hovermode: "x unified",
      xaxis: batchAxis(batches),
      yaxis: { title: { text: "Micro-clusters gained and lost" } },
    },
  }));
}

export function drawMap({ hour, closeness, density, position }, shapes) {
  const densest = Math.max(...density) || 1;
  const order = [...density.keys()].sort((a, b) => density[b] - density[a]); // small ones on top
  const hours = [0, 3, 6, 9, 12, 15, 18, 21];
  draw("map", () => {
    const colours = shapes.map((_, at) => faded(colour(at), 0.75));
    const grid = { gridcolor: token("grid"), linecolor: token("line") };
    return {
      data: [
        {
          type: "scatterpolar",
          mode: "markers",
          theta: order.map((i) => hour[i] * 15),
          // Most days are fairly flat; the root spreads them out.
          r: order.map((i) => Math.sqrt(closeness[i])),
          text: order.map((i) => `${plain(shapes[position[i]].name)}<br>Density ${figure(density[i])}`),
          hoverinfo: "text",
          marker: {
            size: order.map((i) => Math.max(4, 24 * Math.sqrt(density[i] / densest))),
            color: order.map((i) => colours[position[i]]),
            line: { width: 0.5, color: token("card") },
            opacity: 1,
          },
        },
      ],
      layout: {
        showlegend: false,
        dragmode: false,
        margin: { l: 44, r: 44, t: 24, b: 24 },
        polar: {
          bgcolor: token("card"),
          radialaxis: { ...grid, range: [0, 1.05], dtick: 0.35, showticklabels: false, showline: false, ticks: "" },
          angularaxis: {
            ...grid,
            direction: "clockwise",
            ticks: "",
            tickvals: hours.map((at) => at * 15),
            ticktext: hours.map((at) => `${String(at).padStart(2, "0")}:00`),
          },
        },
      },
    };
  });
}

/** A handful of meters gives noise by date, so their days are added up by week, from Monday. */
function byWeekIfSparse({ dates, counts }) {
  const days = counts.flat().reduce((sum, count) => sum + count, 0);
  if (dates.length < 28 || days > 30 * dates.length) return { dates, counts, weekly: false };
  const mondays = dates.map((date) => Math.floor((date + 3) / 7) * 7 - 3);
  const weeks = [...new Set(mondays)];
  const sum = (row, week) => row.reduce((total, count, at) => total + (mondays[at] === week ? count : 0), 0);
  return { dates: weeks, counts: counts.map((row) => weeks.map((week) => sum(row, week))), weekly: true };
}

export function drawShares({ shapes: ids, sample, ...byDate }, shapes) {
  const { dates, counts, weekly } = byWeekIfSparse(byDate);
  const x = dates.map(isoDate);
  // Areas draw faster than bars, but need some width.
  const few = dates.length < 15;
  const traces = () =>
    counts.flatMap((y, at) => {
      const position = shapes.findIndex((shape) => shape.id === ids[at]);
      const name = position < 0 ? "Earlier shapes" : plain(shapes[position].name);
      const color = faded(colour(position), 0.8);
      const look = few
        ? { type: "bar", marker: { color } }
        : { stackgroup: "all", groupnorm: "percent", mode: "none", fillcolor: color, line: { shape: "hvh" } };
      return y.some(Boolean) ? [{ name, x, y, hovertemplate: "%{y:.1f}%", ...look }] : [];
    });
  draw("shares", () => ({
    data: traces(),
    layout: {
      showlegend: false,
      barmode: "stack",
      barnorm: "percent",
      hovermode: "x unified",
      xaxis: {
        type: "date",
        tickformat: "%-d %b\n%Y",
        hoverformat: "%a %-d %b %Y",
        ...(few && { dtick: 864e5 * Math.ceil((dates.at(-1) - dates[0] + 1) / 4) }),
      },
      yaxis: { range: [0, 100], ticksuffix: "%", ticklabelstandoff: 4, title: { text: "Share of clustered days" } },
    },
  }));
  document.getElementById("sample").textContent =
    (weekly ? "By week, as there are few. " : "") + (sample ? `From a sample of about ${figure(sample)} meters.` : "");
}
