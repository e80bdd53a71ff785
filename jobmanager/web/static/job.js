// A job's page. What keeps its output back comes first.

import { askToCancel, askForSavepoint } from "./actions.js";
import { get } from "./api.js";
import { diagnosis } from "./diagnosis.js";
import { h } from "./dom.js";
import { graph, legend } from "./graph.js";
import { sinksOf } from "./lanes.js";
import { Trends, empty, meter, nameOf, section, state, table } from "./parts.js";
import { ago, count, counted, duration, moment, rate, size } from "./words.js";

const LOG_LINES = 500;
const CHECKPOINTS = 6;

export function jobPage(id) {
  const trends = new Trends();
  let log = { lines: [], end: 0 };
  return async () => {
    const [job, news] = await Promise.all([get(`jobs/${id}`), get(`jobs/${id}/log?start=${log.end}`)]);
    log = { lines: [...log.lines, ...news.lines].slice(-LOG_LINES), end: news.end };
    const { report } = job;
    const measured = report?.vertices.length > 0;
    const content = [
      heading(job),
      diagnosis(job),
      measured && totals(job, trends),
      measured && section("graph", "Operators", legend(), graph(report)),
      report?.errors.length > 0 && errors(report.errors),
      h("div.pair", { id: "history" }, report && checkpoints(report.checkpoints), logLines(log.lines)),
    ];
    return { title: nameOf(job), content: content.filter(Boolean) };
  };
}

function heading(job) {
  const facts = [
    h("code", job.id),
    job.report && `${job.ended ? "ran for" : "up for"} ${duration(job.report.age_ms)}`,
    counted(job.parallelism, "worker"),
    counted(job.restarts, "restart"),
  ];
  return h(
    "div.heading",
    { id: "heading" },
    h("div", h("div.title", h("h1", nameOf(job)), state(job.state)), h("p.facts", facts.map((fact) => h("span", [fact])))),
    !job.ended &&
      h(
        "div.buttons",
        h("button", { onclick: () => askForSavepoint(job) }, "Take savepoint"),
        h("button.danger", { onclick: () => askToCancel(job) }, "Cancel job"),
      ),
  );
}

function totals({ report, ended }, trends) {
  const tile = (label, value, note, picture) =>
    h("div", h("dt", label), h("dd.value", value), h("dd.quiet", note), picture && h("dd.picture", picture));
  const sum = (vertices, field) => vertices.reduce((total, vertex) => total + vertex.figures[field], 0);
  const flow = (label, vertices, field) => {
    const [perSecond, all] = [sum(vertices, `${field}_per_s`), count(sum(vertices, field))];
    if (ended) return tile(label, all, "in all");
    return tile(label, [rate(perSecond), h("small", " /s")], `${all} in all`, trends.draw(label, perSecond));
  };
  const { vertices, progress } = report;
  const last = report.checkpoints.recent.findLast((each) => each.status === "completed");
  return h(
    "dl.card.totals",
    { id: "totals" },
    flow("Rows in", vertices.filter((vertex) => !vertex.inputs.length), "rows_out"),
    flow("Rows out", sinksOf(vertices), "rows_in"),
    progress === null ? tile("Watermark", ...slowestWatermark(vertices)) : tile("Input read", meter(progress)),
    tile(
      "Last checkpoint",
      last ? ago(last.age_ms) : "none",
      last && `${size(last.size_bytes)} in ${duration(last.duration_ms)}`,
    ),
  );
}

/** Its time of day, and its date. */
function slowestWatermark(vertices) {
  const timed = vertices.filter(({ figures }) => figures.watermark_ms !== null && !figures.idle);
  const [slowest] = timed.sort((a, b) => a.figures.watermark_ms - b.figures.watermark_ms);
  if (!slowest) return ["none", ""];
  const [, date, time] = moment(slowest.figures.watermark_ms, slowest.time_zone).match(/^(?:(\S+) (?=\d))?(.*)$/);
  return [time, date];
}

function checkpoints({ completed, failed, recent }) {
  const rows = recent.slice(-CHECKPOINTS).reverse().map((each) => [
    each.number,
    [state(each.status), each.error && h("small.cause", each.error)],
    ago(each.age_ms),
    duration(each.duration_ms),
    each.status === "completed" && size(each.size_bytes),
  ]);
  return section(
    "checkpoints",
    "Checkpoints",
    `${count(completed)} completed, ${count(failed)} failed`,
    rows.length ? table("Checkpoints", ["Number", "Status", "Began>", "Took>", "Size>"], rows) : empty("None yet."),
  );
}

function errors(all) {
  const entry = ({ age_ms, attempt, text }) =>
    h(
      "details",
      h("summary", h("span.quiet", `Attempt ${attempt + 1}, ${ago(age_ms)}`), " ", text.trim().split("\n")[0]),
      h("pre", text),
    );
  return section("errors", "Errors", "the newest first", h("div.card.errors", all.toReversed().map(entry)));
}

const logLines = (lines) =>
  section(
    "log",
    "Log",
    lines.length === LOG_LINES && `the last ${LOG_LINES} lines`,
    lines.length
      ? h("div.card.log", { tabindex: 0, role: "group", "aria-label": "Log" }, h("pre", lines.join("\n")))
      : empty("Nothing yet."),
  );
