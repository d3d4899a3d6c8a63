// The page works without this. With it, a refused form keeps what was typed, and lists stay fresh.
"use strict";

const POLL_MILLISECONDS = 3000;

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  const fields = new FormData(form);
  const refusal = form.querySelector(".refusal");
  const focused = document.activeElement;
  form.inert = true;
  document.querySelector(".said")?.remove();
  try {
    const answer = await fetch(event.submitter?.getAttribute("formaction") ?? form.action, {
      method: "POST",
      body: form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields),
      headers: { "x-paci": "form" },
    });
    if (answer.ok) return goTo(answer.headers.get("location"));
    refusal.textContent = await answer.text();
  } catch {
    refusal.textContent = "The service does not answer.";
  }
  refusal.hidden = form.inert = false;
  focused.focus();
  refusal.scrollIntoView({ block: "nearest" });
});

function goTo(address) {
  if (address !== location.pathname + location.search) return location.assign(address);
  history.replaceState(null, "", address);
  history.scrollRestoration = "manual"; // to the top, where the message is
  location.reload();
}

async function refresh() {
  const ask = (address) => fetch(address, { headers: { "x-paci": "refresh" } });
  const answer = await ask("/changes");
  if (answer.status === 401) return location.reload(); // no patient stays on an idle screen
  const mark = await answer.text();
  if (!answer.ok || mark === document.body.dataset.mark) return;
  const parts = [...document.querySelectorAll("[data-live]")];
  if (!document.querySelector("main [data-live]")) return;
  // What someone is moving through by keyboard is left for the next round.
  if (parts.some((part) => part.querySelector(":focus-visible"))) return;
  const fresh = new DOMParser().parseFromString(await (await ask(location.href)).text(), "text/html");
  for (const part of parts) part.replaceWith(fresh.getElementById(part.id) ?? part);
  document.body.dataset.mark = mark;
}

if (document.body.dataset.mark) setInterval(() => refresh().catch(() => {}), POLL_MILLISECONDS);
