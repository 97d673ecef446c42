import { clockTimes, colour, faded } from "../plots.js";

/** A shape's mean kW over its band from P10 to P90. */
export function meanWithBand(shape) {
  const x = clockTimes(shape.mean.length);
  const tint = colour(shape.position);
  const trace = { x, mode: "lines", hovertemplate: "%{y:,} kW" };
  const edge = { ...trace, line: { width: 0, color: tint }, showlegend: false };
  return [
    { ...edge, name: "P10", y: shape.p10 },
    { ...edge, name: "P90", y: shape.p90, fill: "tonexty", fillcolor: faded(tint, 0.2) },
    { ...trace, name: "Mean", y: shape.mean, line: { color: tint, width: 2.5 } },
  ];
}
