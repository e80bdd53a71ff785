// The first page: the jobs, and the task managers.

import { get } from "./api.js";
import { h } from "./dom.js";
import { empty, meter, nameOf, prose, section, state, table } from "./parts.js";
import { count, counted, duration, moment, percent, rate, size } from "./words.js";

export function overview() {
  return async () => {
    const [{ jobs }, { task_managers }] = await Promise.all([get("jobs"), get("task-managers")]);
    const content = [h("h1.unseen", "Cluster"), jobList(jobs.toReversed()), machineList(task_managers)];
    return { title: "", content };
  };
}

function jobList(jobs) {
  const [active, ended] = [jobs.filter((job) => !job.ended), jobs.filter((job) => job.ended)];
  const headings = ["Job", "State", "Rows in/s>", "Rows out/s>", "Workers>", "Restarts>", "Time>", "Submitted>"];
  return section(
    "jobs",
    "Jobs",
    `${count(active.length)} active, ${count(ended.length)} ended`,
    jobs.length
      ? table("Jobs", headings, [...active, ...ended].map(jobRow))
      : empty("No jobs yet. Submit one with ", h("code", "tailrace run FILE --detach"), "."),
  );
}

function jobRow(job) {
  const { summary } = job;
  const notes = [job.detail?.trim().split("\n")[0], ...(summary?.findings ?? []).map((finding) => finding.text)];
  const tone = job.state === "FAILED" ? "bad" : "warn";
  return [
    h(
      "div.job",
      h("a", { href: `#/jobs/${job.id}` }, nameOf(job)),
      notes.filter(Boolean).slice(0, 3).map((note) => h("small", { "data-tone": tone }, prose(note))),
    ),
    [state(job.state), summary?.progress != null && h("span.quiet", ` ${percent(summary.progress)}`)],
    summary && rate(summary.rows_in_per_s),
    summary && rate(summary.rows_out_per_s),
    job.parallelism,
    job.restarts,
    job.ended ? duration(Date.parse(job.ended) - Date.parse(job.submitted)) : summary && duration(summary.age_ms),
    moment(Date.parse(job.submitted)),
  ];
}

function machineList(machines) {
  const gauge = (used, most, text) => most > 0 && meter(used / most, text, used / most > 0.9 ? "warn" : "flow");
  const rows = machines.map(({ name, leaving, slots, free_slots, load }) => [
    [name, " ", leaving && state("leaving")],
    gauge(slots - free_slots, slots, `${count(slots - free_slots)} of ${count(slots)}`),
    gauge(load.cpu_percent / 100, load.cores, `${(load.cpu_percent / 100).toFixed(1)} of ${counted(load.cores, "core")}`),
    gauge(load.used_bytes, load.memory_bytes, `${size(load.used_bytes)} of ${size(load.memory_bytes)}`),
  ]);
  return section(
    "task-managers",
    "Task managers",
    counted(machines.reduce((sum, each) => sum + each.free_slots, 0), "free slot"),
    rows.length
      ? table("Task managers", ["Name", "Slots in use>", "CPU>", "Memory>"], rows)
      : empty("None has joined, so no job can run. Start one with ", h("code", "tailrace taskmanager"), "."),
  );
}
