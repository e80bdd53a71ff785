// Numbers and times as people say them.

const SPANS = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = whole.format;
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const rate = (number) => (number < 10 ? tenths : number < 100_000 ? whole : compact).format(number);
export const percent = (share) => `${Math.round(share * 100)}%`;

export function duration(ms) {
  const [unit, length] = SPANS.find(([unit, length]) => ms >= (unit === "s" ? length : 2 * length)) ?? ["ms", 1];
  return `${(ms < 10 * length ? tenths : whole).format(ms / length)} ${unit}`;
}

export const ago = (ms) => (ms < 1000 ? "just now" : `${duration(Math.floor(ms / 1000) * 1000)} ago`);

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** As "2027-01-02 13:05:09". Without a zone, in the browser's. */
export function moment(ms, zone) {
  const date = new Date(ms);
  if (Number.isNaN(date.getTime())) return `${count(ms)} ms`;
  try {
    return date.toLocaleString("sv", { timeZone: zone?.replace(/^(GMT|UTC)(?=[+-])/, "") });
  } catch {
    return `${moment(ms, "UTC")} UTC`; // Browsers do not know every zone that a job may name.
  }
}
