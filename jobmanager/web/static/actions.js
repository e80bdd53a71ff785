// The dialogs behind the two buttons.

import { post } from "./api.js";
import { h } from "./dom.js";
import { nameOf } from "./parts.js";

const dialog = document.querySelector("dialog");

export function askForSavepoint(job) {
  const directory = h("input", { placeholder: "The cluster's folder for savepoints", spellcheck: "false" });
  ask({
    question: `Take a savepoint of ${nameOf(job)}`,
    content: [
      h("p", "The job goes on running. Its state is copied into a new folder."),
      h("label", "Directory, on the cluster or on S3", directory),
    ],
    dismiss: "Close",
    confirm: h("button.primary", "Take savepoint"),
    async act() {
      const { path } = await post(`jobs/${job.id}/savepoints`, { directory: directory.value.trim() });
      show(
        h("h2", { id: "question" }, "The savepoint is taken"),
        h("p", "To start a job from it, give ", h("code", "--from"), " this path:"),
        h("pre.path", path),
        h("div.buttons", closer("Close")),
      );
    },
  });
}

export function askToCancel(job) {
  ask({
    question: `Cancel ${nameOf(job)}?`,
    content: h("p", "It ends at once, and what it has not committed is discarded."),
    dismiss: "Keep running",
    confirm: h("button.primary.danger", "Cancel job"),
    async act() {
      await post(`jobs/${job.id}/cancel`);
      dialog.close();
    },
  });
}

function ask({ question, content, dismiss, confirm, act }) {
  const outcome = h("p.outcome", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    outcome.replaceChildren(h("span.quiet", "Waiting for the job…"));
    try {
      await act();
    } catch (refusal) {
      outcome.replaceChildren(h("span", refusal.message));
      confirm.disabled = false;
      show(form); // It may have been closed in the meantime.
    }
  }
  const buttons = h("div.buttons", closer(dismiss), confirm);
  const form = h("form", { onsubmit }, h("h2", { id: "question" }, question), content, outcome, buttons);
  show(form);
}

const closer = (label) => h("button", { type: "button", onclick: () => dialog.close() }, label);

function show(...content) {
  dialog.replaceChildren(...content);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("input, button").focus();
}
