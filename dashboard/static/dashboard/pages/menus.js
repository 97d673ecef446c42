// An open drop-down takes the next click, so it closes after a download, and on Escape.

function close() {
  for (const menu of document.querySelectorAll("details.dropdown[open]")) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
}

addEventListener("click", ({ target }) => target.closest("details.dropdown a") && close());
addEventListener("keydown", ({ key }) => key === "Escape" && close());
