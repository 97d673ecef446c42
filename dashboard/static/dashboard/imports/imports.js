import { draw, line, pageData, plain } from "../plots.js";

// Refuse here what the server would refuse only after the whole upload.
for (const input of document.querySelectorAll("input[data-most]")) {
  input.addEventListener("change", () => {
    const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const most = Number(input.dataset.most);
    const problem = `An upload may be ${most / 2 ** 20} MiB. Use the command line for more.`;
    input.setCustomValidity(size > most ? problem : "");
    input.reportValidity();
  });
  input.form.addEventListener("submit", ({ submitter }) => (submitter.ariaBusy = "true"));
}

// Store would use the settings of the preview on show, not the changed ones.
const store = document.getElementById("store");
store && document.getElementById("settings").addEventListener("input", () => (store.disabled = true));

if (document.getElementById("preview")) {
  draw("preview", () => ({
    data: pageData("curves").map((curve, position) => ({
      name: plain(curve.name),
      x: curve.times,
      y: curve.kw,
      mode: "lines",
      line: { ...line(position, 1.5), shape: "hv" },
    })),
    layout: {
      showlegend: true,
      hovermode: "x unified",
      yaxis: { title: { text: "kW" }, rangemode: "tozero" },
    },
  }));
}

const panel = document.getElementById("progress");
while (panel) {
  await new Promise((resume) => setTimeout(resume, 400));
  const response = await fetch(panel.dataset.url).catch(() => null);
  if (!response || response.status >= 500) continue; // the server is restarting
  const { busy, doing, done } = response.ok && !response.redirected ? await response.json() : {};
  if (!busy) {
    location.reload();
    break;
  }
  panel.querySelector("[role=status]").textContent = doing;
  if (done !== null) panel.querySelector("progress").value = done;
}
