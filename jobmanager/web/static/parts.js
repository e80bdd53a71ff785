// What several views are made of.

import { h } from "./dom.js";
import { percent } from "./words.js";

const TONES = { running: "good", completed: "good", finished: "good", failed: "bad", stopped: "off", cancelled: "off" };

export const nameOf = (job) => job.name || `Job ${job.id.slice(0, 8)}`;

export function state(word) {
  const lower = word.toLowerCase();
  return h("span.state", { "data-tone": TONES[lower] ?? "warn" }, lower);
}

export const section = (id, title, aside, ...content) =>
  h("section", { id }, h("header", h("h2", title), h("span.quiet", aside)), content);

/** A sentence, with its `names` set as code. The marks stay, so that SQL in it can be copied. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", mark(), part, mark()) : part));

const mark = () => h("span.mark", "`");

export const empty = (...text) => h("p.card.empty", text);

/** A heading that ends in ">" is that of a column of numbers. */
export function table(label, headings, rows) {
  const kind = (column) => (headings[column].endsWith(">") ? ".number" : "");
  const head = headings.map((heading, column) => h(`th${kind(column)}`, { scope: "col" }, heading.replace(">", "")));
  const body = rows.map((cells) => h("tr", cells.map((cell, column) => h(`td${kind(column)}`, [cell]))));
  return h(
    "div.card.scrolls",
    { role: "group", "aria-label": label },
    h("table", h("thead", h("tr", head)), h("tbody", body)),
  );
}

export const meter = (share, text = percent(share), tone = "flow") =>
  h(
    "span.meter",
    { "data-tone": tone },
    h("span.track", h("span.fill", { style: `width: ${percent(Math.min(share, 1))}` })),
    h("span.amount", text),
  );

const TREND_LENGTH = 60;

/** The latest values of some figures, for as long as a view is open. */
export class Trends {
  #values = new Map();

  /** Notes the value, and draws it with those before it, from zero up. */
  draw(key, value) {
    const values = [...(this.#values.get(key) ?? [value]), value].slice(-TREND_LENGTH);
    this.#values.set(key, values);
    const top = Math.max(...values) || 1;
    const points = values.map((each, place) => `${(100 * place) / (values.length - 1)} ${19 - (18 * each) / top}`);
    return h(
      "svg.trend",
      { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path.area", { d: `M0 20L${points.join("L")}L100 20Z` }),
      h("path.edge", { d: `M${points.join("L")}` }),
    );
  }
}
