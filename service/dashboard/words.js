// Numbers, times and conditions, as people read them.

import { html } from "./dom.js";

export const CONDITIONS = {
  overloaded: "Overloaded",
  over_ceiling: "Over a ceiling",
  under_floor: "Under a floor",
  unreachable: "Goal unreachable",
  silent: "Silent",
  no_reading: "No reading",
  paused: "Paused",
  fine: "Fine",
};

const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const huge = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

export function number(value) {
  if (value == null) return "–";
  return (Math.abs(value) < 100 ? small : Math.abs(value) < 1e6 ? whole : huge).format(value);
}

// A knob's value. Choices are not rounded, as two of them could then look the same.
export const setting = (value, knob) =>
  value == null || (typeof value === "number" && !knob?.choices) ? number(value) : String(value);

export const count = whole.format;

export function ago(time) {
  if (!time) return "never";
  const seconds = Math.max((Date.now() - Date.parse(time)) / 1000, 0);
  for (const [unit, size] of [["days", 86400], ["h", 3600], ["min", 60], ["s", 15]]) {
    if (seconds >= 2 * size) return `${Math.floor(unit === "s" ? seconds : seconds / size)} ${unit} ago`;
  }
  return "just now";
}

export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? "" : `${date.toLocaleDateString([], { month: "short", day: "numeric" })} `;
  return day + date.toLocaleTimeString([], { hourCycle: "h23" });
}

// The level that a signal is held to, if it has one.
export function goalOf(signal) {
  const kind = ["ceiling", "floor", "target"].find((name) => signal[name] != null);
  return kind && { kind, value: signal[kind] };
}

export function aim(signal) {
  const goal = goalOf(signal);
  if (goal) return `${goal.kind} ${number(goal.value)}`;
  return signal.minimize ? "minimize" : signal.maximize ? "maximize" : "";
}

export function badges({ condition, paused }) {
  const shown = paused && condition !== "paused" ? [condition, "paused"] : [condition];
  return shown.map((name) => html("span", { class: `badge ${name}` }, CONDITIONS[name]));
}
