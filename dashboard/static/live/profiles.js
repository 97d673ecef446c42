// A plot of shapes' centres, for the live page and an analysis.

import { clockAxis, clockTimes, line, plain } from "../dashboard/plots.js";
import { percent } from "./words.js";

const SCALES = {
  sum: { title: "Share of the day's energy", ticks: "~%", hover: ".1%" },
  peak: { title: "Fraction of the day's peak", ticks: "~%", hover: ".0%" },
  zscore: { title: "Z-score", hover: ".2f" },
  none: { title: "Centre, not normalised (kW)", hover: ".3~r" },
};

/** Each shape has a name, a position, a share and a centre. */
export function profiles(shapes, normalisation) {
  const scale = SCALES[normalisation];
  const slots = shapes[0]?.centre.length ?? 24;
  return {
    data: shapes.map(({ name, position, share, centre }) => ({
      name: `${plain(name)} · ${percent(share)}`,
      x: clockTimes(slots),
      y: centre,
      mode: "lines",
      line: line(position, 1 + 4 * Math.sqrt(share)),
      hovertemplate: `%{x}: %{y:${scale.hover}}`,
    })),
    layout: {
      showlegend: false,
      xaxis: clockAxis(slots),
      yaxis: { title: { text: scale.title }, tickformat: scale.ticks, rangemode: "tozero" },
    },
  };
}
