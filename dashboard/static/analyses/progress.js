// Keeps each [data-progress] element up to date, and loads the page again when its analysis ends.

addEventListener("DOMContentLoaded", () => {
  const elements = document.querySelectorAll("[data-progress]");
  // A page with many waiting analyses asks no more often than a page with one.
  const pause = 400 * elements.length;
  for (const element of elements) {
    const poll = async () => {
      const response = await fetch(element.dataset.progress, { redirect: "manual" }).catch(() => null);
      if (response && response.status < 500) {
        const progress = response.ok ? await response.json() : null;
        if (!progress?.pending) return location.reload();
        element.querySelector("progress").value = progress.percent;
        element.querySelector("span").textContent = progress.text;
      }
      setTimeout(poll, response?.ok ? pause : 3000);
    };
    setTimeout(poll, pause);
  }
});
