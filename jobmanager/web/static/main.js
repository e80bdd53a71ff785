// Chooses the view by the address, and keeps it fresh.

import { Refusal, hasToken, keepToken } from "./api.js";
import { h, update, visible } from "./dom.js";
import { jobPage } from "./job.js";
import { overview } from "./overview.js";
import { empty } from "./parts.js";

const EVERY_MS = 1000;
const main = document.querySelector("main");
const connection = document.querySelector("#connection");
let current;

function navigate() {
  const [place, query] = location.hash.split("?");
  const token = new URLSearchParams(query).get("token");
  if (token) {
    keepToken(token);
    history.replaceState(null, "", place);
  }
  const job = place.match(/^#\/jobs\/([0-9a-z]+)$/)?.[1];
  if (current) main.focus();
  main.replaceChildren();
  follow(job ? jobPage(job) : overview());
}

/** A view is a function that fetches what it needs, and gives a title and elements. */
async function follow(view) {
  current = view;
  while (view === current) {
    if (!document.hidden || !main.firstChild) {
      const outcome = await view().catch((error) => error);
      if (view !== current) return;
      if (outcome.status === 401) return signIn();
      if (outcome.status === 404) show({ title: "", content: [empty(outcome.message)] });
      else if (outcome instanceof Error) showLoss(outcome);
      else show(outcome);
    }
    await new Promise((resume) => setTimeout(resume, EVERY_MS));
  }
}

function show({ title, content }, status = "Live") {
  document.title = title ? `${visible(title)} · tailrace` : "tailrace";
  document.querySelector("#place").textContent = visible(title);
  showConnection(status, "good");
  update(main, content);
}

/** What is on the page stays, marked as old. An embedded cluster ends with its program. */
function showLoss(error) {
  showConnection(error.message, "bad");
  if (!(error instanceof Refusal)) reportError(error);
}

function showConnection(text, tone) {
  update(connection, text ? [h("span.state", { "data-tone": tone }, text)] : []);
  main.classList.toggle("stale", tone === "bad");
}

function signIn() {
  const token = h("input", { type: "password", autocomplete: "off", required: "required" });
  function onsubmit(event) {
    event.preventDefault();
    keepToken(token.value);
    navigate();
  }
  const form = h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h("p", "Open the link that ", h("code", "tailrace dashboard"), " prints, or paste its token here."),
    h("label", "Token", token),
    hasToken() && h("p.outcome", { role: "alert" }, "That is not this cluster's token."),
    h("div.buttons", h("button.primary", "Sign in")),
  );
  show({ title: "", content: [form] }, "");
  token.focus();
}

addEventListener("hashchange", navigate);
navigate();
