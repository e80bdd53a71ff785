// The answer to "why is there no output?".

import { h } from "./dom.js";
import { showOperator } from "./graph.js";
import { sinksOf } from "./lanes.js";
import { prose } from "./parts.js";
import { ago, counted } from "./words.js";

const TROUBLES = {
  "no-input": "No input",
  "watermark-held": "The watermark is held back",
  "long-window": "The first window is still open",
  "late-rows": "Rows come late",
  "time-unit": "Event times look wrong",
  bottleneck: "A bottleneck",
  "slow-reader": "The results are read slowly",
  "hot-key": "A hot key",
  "state-growth": "State keeps growing",
  stalled: "A worker is stuck",
};

export function diagnosis(job) {
  const { report, ended, checkpoint_folder } = job;
  const notes = [
    fault(job),
    ...(report?.findings ?? []).map(({ kind, vertex, text, remedy }) =>
      note("warn", [TROUBLES[kind] ?? kind, linkTo(report, vertex)], h("p", prose(text)), h("p.remedy", prose(remedy))),
    ),
    ended && checkpoint_folder && note("off", "To go on from its last checkpoint", h("pre", `--from ${checkpoint_folder}`)),
  ].filter(Boolean);
  const content = notes.length ? notes : report?.phase === "running" && calm(report);
  return h("section.diagnosis", { id: "diagnosis", "aria-label": "Diagnosis" }, content);
}

const note = (tone, title, ...content) => h("article.note", { "data-tone": tone }, h("h2", title), content);

const linkTo = (report, vertex) => h("button.link", { onclick: () => showOperator(vertex) }, report.vertices[vertex].name);

function fault({ state, detail, ended, report }) {
  if (state === "FAILED") return note("bad", "The job has failed", h("pre", detail));
  if (detail) return note("warn", "The job is not running", h("p", prose(detail)));
  if (ended || !report) return null;
  const error = report.errors.at(-1);
  const checkpoint = report.checkpoints.recent.findLast((each) => each.status !== "running");
  if (error && !(checkpoint?.status === "completed" && checkpoint.age_ms < error.age_ms)) {
    return note("bad", `No checkpoint since this error, ${ago(error.age_ms)}`, h("pre", error.text));
  }
  return checkpoint?.status === "failed" && note("bad", "The last checkpoint failed", h("p", checkpoint.error));
}

/** A filter or a join that lets nothing through is no fault, but it is where to look. */
function calm(report) {
  const sinks = sinksOf(report.vertices);
  if (sinks.some((sink) => sink.figures.rows_in)) {
    return h("p.calm", "The diagnosis finds nothing that holds output back or loses rows.");
  }
  const last = report.vertices.findIndex(({ figures }) => figures.rows_in && !figures.rows_out);
  const where = last >= 0 && [
    " So far ",
    linkTo(report, last),
    ` has taken ${counted(report.vertices[last].figures.rows_in, "row")} and given none.`,
  ];
  return h("p.calm", { "data-tone": "off" }, "There is no output yet.", where);
}
