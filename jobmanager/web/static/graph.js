// The live graph: its lanes on the left, and each operator's figures in columns beside them.

import { h } from "./dom.js";
import { layOut } from "./lanes.js";
import { meter, table } from "./parts.js";
import { count, counted, moment, percent, rate, size } from "./words.js";

const COLUMNS = ["Rows in/s", "Rows out/s", "Busy", "Backpressure", "State", "Watermark"];
const EXCHANGES = { hash: "by key", single: "to one worker", rebalance: "in turn", broadcast: "to all workers" };
const HIGH = 0.5;
const NODE_Y = 24;

export function graph(report) {
  const rows = layOut(report.vertices);
  const lanes = Math.max(...rows.map((row) => row.lane)) + 1;
  const step = Math.min(30, 150 / lanes);
  const x = (lane) => 22 + lane * step;
  return h(
    "div.card.graph",
    { style: `--rails: ${x(lanes - 1) + 20}px` },
    h("div.columns", { "aria-hidden": "true" }, ["Operator", ...COLUMNS].map((name) => h("span", name))),
    h("ol", rows.map((row) => operator(report, row, x))),
  );
}

export const legend = () =>
  h("span.legend", ["flowing", "still", "blocked"].map((flow) => h("span", { "data-flow": flow }, flow)));

export function showOperator(number) {
  const details = document.querySelector(`#operator-${number} details`);
  details.open = true;
  details.querySelector("summary").focus();
}

function operator(report, row, x) {
  const vertex = report.vertices[row.vertex];
  const troubled = report.findings.some((finding) => finding.vertex === row.vertex);
  const values = cells(vertex.figures, vertex, !row.goesOn);
  return h(
    "li",
    { id: `operator-${row.vertex}`, "data-troubled": troubled },
    rails(report, row, x),
    h(
      "details",
      h(
        "summary.columns",
        h("span.name", h("strong", { title: vertex.name }, vertex.name), h("small", caption(vertex, row))),
        values.map((value, column) =>
          h("span.figure", value !== null && [h("span.label", COLUMNS[column]), h("span", [value])]),
        ),
      ),
      particulars(vertex, report, !row.goesOn),
    ),
  );
}

function rails(report, { vertex, lane, arriving, passing, goesOn }, x) {
  const flow = (from) => ({ "data-flow": flowOf(report, report.vertices[from].figures) });
  const down = (lane, top, from) => h("line", { x1: x(lane), x2: x(lane), y1: top, y2: "100%", ...flow(from) });
  const turn = (from) => `M${x(from)} 0C${x(from)} ${NODE_Y * 0.8} ${x(from)} ${NODE_Y} ${x(lane)} ${NODE_Y}`;
  const node =
    arriving.length && goesOn
      ? h("circle.node", { cx: x(lane), cy: NODE_Y, r: 5 })
      : h("rect.node.end", { x: x(lane) - 5, y: NODE_Y - 5, width: 10, height: 10, rx: 2 });
  return h(
    "svg.rails",
    { "aria-hidden": "true" },
    passing.map(([lane, from]) => down(lane, 0, from)),
    arriving.map(([lane, from]) => h("path", { d: turn(lane), ...flow(from) })),
    goesOn && down(lane, NODE_Y, vertex),
    node,
  );
}

function flowOf(report, figures) {
  if (report.phase !== "running") return "still";
  return figures.backpressure >= HIGH ? "blocked" : figures.rows_out_per_s > 0 ? "flowing" : "still";
}

function caption({ inputs, figures, progress }, { goesOn }) {
  const dealt = inputs.map((edge) => (edge.keys.length ? `by ${edge.keys.join(", ")}` : EXCHANGES[edge.exchange]));
  const facts = [
    !inputs.length && `${counted(figures.rows_out, "row")} read`,
    progress !== null && percent(progress),
    !goesOn && counted(figures.rows_in, "row"),
    ...new Set(dealt),
  ];
  const late = figures.late_rows > 0 && h("em", `${count(figures.late_rows)} late`);
  return [...facts, late].filter(Boolean).flatMap((fact, place) => (place ? [" · ", fact] : [fact]));
}

/** One for each of the COLUMNS, and null where it does not apply. */
function cells(figures, vertex, isSink) {
  const share = (value, tone) => (value < 0.005 ? h("span.quiet", "0%") : meter(value, percent(value), tone));
  return [
    vertex.inputs.length ? rate(figures.rows_in_per_s) : null,
    isSink ? null : rate(figures.rows_out_per_s),
    share(figures.busy, "flow"),
    share(figures.backpressure, "warn"),
    figures.state_entries ? size(figures.state_bytes) : null,
    watermark(figures, vertex.time_zone),
  ];
}

function watermark({ ended, idle, watermark_ms }, zone) {
  if (ended) return h("span.quiet", "ended");
  const time = watermark_ms === null ? "" : moment(watermark_ms, zone);
  return idle ? h("span.quiet", `idle ${time}`) : time || null;
}

function particulars(vertex, report, isSink) {
  const { figures } = vertex;
  const facts = [
    ["Operation", h("code", vertex.description)],
    ["In the script", vertex.at],
    ["Reads from", vertex.inputs.map((edge) => `${report.vertices[edge.vertex].name} (${edge.exchange})`).join(", ")],
    ["Rows in", vertex.inputs.length > 0 && count(figures.rows_in)],
    ["Rows out", !isSink && count(figures.rows_out)],
    ["Keys and rows kept", figures.state_entries > 0 && count(figures.state_entries)],
    ["Watermark follows", vertex.held_back_by],
    ["Next due at", figures.next_due_ms !== null && moment(figures.next_due_ms, vertex.time_zone)],
    ...Object.entries(vertex.counters).map(([name, value]) => [name, count(value)]),
  ];
  const subtasks = vertex.subtasks.map((each, number) => [number, ...cells(each, vertex, isSink)]);
  return h(
    "div.particulars",
    h("dl", facts.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)])),
    subtasks.length > 1 && table("Subtasks", ["Subtask", ...COLUMNS.map((name) => `${name}>`)], subtasks),
  );
}
