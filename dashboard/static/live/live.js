// Keeps the live page's state, and redraws the parts of it that change.

import { drawChanges, drawMap, drawProfiles, drawShares, drawSsq } from "./charts.js";
import { offerSnapshots } from "./horizon.js";
import { showShapes, showStatus } from "./panels.js";
import { watch } from "./socket.js";

const page = document.getElementById("live");
const state = { history: [] };
const changed = new Set();
let frame;

function showConnection(text, kind) {
  const badge = document.getElementById("connection");
  if (badge.textContent === text) return; // or a screen reader would say it at every update
  Object.assign(badge, { textContent: text, className: `badge ${kind}` });
}

function received({ whole, history, ...parts }) {
  showConnection("Connected", "good");
  if (history) {
    state.history = [...(whole ? [] : state.history), ...history].slice(-page.dataset.kept);
    changed.add("history");
  }
  Object.assign(state, parts);
  Object.keys(parts).forEach((part) => changed.add(part));
  // A slow or hidden tab draws only the latest state.
  frame ??= requestAnimationFrame(redraw);
}

function redraw() {
  frame = undefined;
  const { status, shapes, history, micro, shares, snapshots } = state;
  const any = (...parts) => parts.some((part) => changed.has(part));
  if (any("status")) showStatus(status, history);
  document.getElementById("model").hidden = !shapes.length;
  if (shapes.length) {
    if (any("shapes")) {
      showShapes(shapes, page.dataset.shapes);
      drawProfiles(shapes, page.dataset.normalisation);
    }
    if (any("history")) {
      drawSsq(history);
      drawChanges(history);
    }
    if (any("micro")) drawMap(micro, shapes);
    if (any("shares")) drawShares(shares, shapes);
    if (any("snapshots")) offerSnapshots(snapshots, page.dataset.normalisation);
  }
  changed.clear();
  Object.assign(page.dataset, { clustered: state.clustered, batches: state.batches });
}

watch(page.dataset.socket, received, () => showConnection("Not connected: trying again", "bad"));
