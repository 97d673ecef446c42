// In the admin's form, offers the attributes of whichever stream is chosen.

addEventListener("DOMContentLoaded", () => {
  const [stream, attributes] = ["id_stream", "id_attributes"].map((id) => document.getElementById(id));
  if (!attributes) return;
  const hideIfEmpty = () => attributes.closest(".form-row").classList.toggle("hidden", !attributes.length);
  hideIfEmpty();
  stream.addEventListener("change", async () => {
    const chosen = stream.value;
    attributes.replaceChildren();
    const groups = chosen ? (await (await fetch(`attributes/${chosen}/`)).json()).groups : [];
    if (chosen !== stream.value) return;
    for (const [label, choices] of groups) {
      const group = Object.assign(document.createElement("optgroup"), { label });
      group.append(...choices.map(([value, text]) => new Option(text, value)));
      attributes.append(group);
    }
    hideIfEmpty();
  });
});
