// Sends forms to the operator's commands, and shows a refusal where it happened.

import { refresh } from "./live.js";
import { isEdited } from "./morph.js";

const TOAST_MS = 4000;
const NO_ANSWER = {
  ok: false,
  message: "The supervisor did not answer, so this may not have been done.",
  next: "Look again once the page is live.",
};
let toastTimer;

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "number") return field.valueAsNumber;
  if ("ids" in field.dataset) return (field.value.match(/\d+/g) ?? []).map(Number);
  return field.value;
}

// Only edited fields are sent, so that saving cannot undo a change that was made elsewhere meanwhile.
function argumentsOf(form) {
  const edited = [...form.elements].filter((field) => field.name && isEdited(field));
  const values = Object.fromEntries(edited.map((field) => [field.name, valueOf(field)]));
  return { ...JSON.parse(form.dataset.arguments), ...values };
}

function send(form) {
  return fetch(`/v1/commands/${form.dataset.command}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Watchkeep": "1" },
    body: JSON.stringify(argumentsOf(form)),
  })
    .then((response) => response.json())
    .catch(() => NO_ANSWER);
}

function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), TOAST_MS);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const { done } = form.dataset;
  const refusal = form.querySelector(".refusal");
  refusal.textContent = "";
  form.ariaBusy = "true";
  const reply = await send(form);
  form.ariaBusy = null;
  if (reply.ok) {
    form.reset();
    form.closest("dialog")?.close();
    toast(done);
  } else {
    refusal.textContent = `${reply.message} ${reply.next}`;
    if (!form.isConnected) toast(refusal.textContent);
  }
  refresh();
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});

document.addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && hasModifier) event.target.form?.requestSubmit();
  if (event.key === "n" && !hasModifier && !event.altKey && !event.target.closest("input, textarea, dialog")) {
    event.preventDefault();
    document.getElementById("add")?.showModal();
  }
});
