// The time slider, which redraws the shapes of a past span from snapshots.

import { draw, paint } from "../dashboard/plots.js";
import { profiles } from "./profiles.js";
import { counted, day, isoDate, percent } from "./words.js";

const form = document.getElementById("horizon");
const slider = form.elements.end;
let ticks = [];
let normalisation;
let chosen; // the tick that the plot shows, or is about to
let asking = false;
let askAgain = false;

/** The slider has a stop for each snapshot. At its right end it follows the stream; anywhere else it stays at its date. */
export function offerSnapshots(snapshots, scale) {
  const following = chosen === ticks.at(-1);
  [ticks, normalisation] = [snapshots, scale];
  document.getElementById("no-snapshots").hidden = ticks.length > 0;
  document.getElementById("past").hidden = !ticks.length;
  if (!ticks.length) return;
  slider.max = ticks.length - 1;
  slider.value = following ? slider.max : ticks.findLastIndex((tick) => tick <= chosen);
  if (following && chosen !== ticks.at(-1)) choose();
}

function choose() {
  chosen = ticks[slider.value];
  const date = day(isoDate(chosen));
  form.querySelector("output").value = date;
  slider.setAttribute("aria-valuetext", date);
  if (form.checkValidity()) ask();
}

/** One request at a time, however fast the slider moves. */
async function ask() {
  askAgain = asking;
  if (asking) return;
  asking = true;
  const span = document.getElementById("span");
  const query = new URLSearchParams(new FormData(form));
  query.set("end", isoDate(chosen));
  try {
    const { start, end, profiles: count, shapes } = await (await fetch(`${form.action}?${query}`)).json();
    const dates = `${day(isoDate(start))} to ${day(isoDate(end))}`;
    span.textContent =
      `${counted(shapes.length, "shape")} of the ${counted(count, "profile")} learned while ` +
      `the stream's clock went from ${dates} (${counted(end - start, "day")}).`;
    draw("past-profiles", () => profiles(shapes, normalisation));
    document.getElementById("past-shapes").replaceChildren(...shapes.map(legendItem));
  } catch {
    span.textContent = "These shapes could not be fetched. Move the slider to try again.";
  }
  asking = false;
  if (askAgain) ask();
}

function legendItem({ name, position, share }) {
  const item = document.getElementById("past-shape").content.firstElementChild.cloneNode(true);
  paint(item, position);
  item.children[1].textContent = name;
  item.children[2].textContent = percent(share);
  return item;
}

form.addEventListener("input", choose);
form.addEventListener("submit", (event) => event.preventDefault());
