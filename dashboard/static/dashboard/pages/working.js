// Waits for a report: the page answers 202 until there is one.

async function check() {
  const response = await fetch(location.href).catch(() => null);
  if (response && response.status !== 202) return location.reload();
  if (response) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.getElementById("trouble").textContent = page.getElementById("trouble").textContent;
  }
  setTimeout(check, 500);
}

setTimeout(check, 500);
