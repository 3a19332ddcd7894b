// Times, in the viewer's zone. A time is seconds since 1970.

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];

// The browser's clock may be wrong, so "now" is the service's.
let aheadMs = 0;
export const now = () => (Date.now() + aheadMs) / 1000;

export function setServiceTime(header) {
  if (Date.parse(header)) aheadMs = Date.parse(header) - Date.now();
}

export const fromIso = (text) => Date.parse(text) / 1000;
export const toIso = (time) => dateOf(time).toISOString().replace(".000", "");
const dateOf = (time) => new Date(time * 1000);

// As an input of the type datetime-local has it.
export const toLocal = (time) => toIso(Math.floor(time) - MINUTE * dateOf(time).getTimezoneOffset()).slice(0, 19);

const format = (options) => new Intl.DateTimeFormat([], { hourCycle: "h23", ...options }).format;
const day = format({ month: "short", day: "numeric" });
const toMinutes = format({ hour: "2-digit", minute: "2-digit" });
const toSeconds = format({ hour: "2-digit", minute: "2-digit", second: "2-digit" });

export function clock(time) {
  const date = dateOf(time);
  const isToday = date.toDateString() === dateOf(now()).toDateString();
  return isToday ? toSeconds(date) : `${day(date)} ${toSeconds(date)}`;
}

// The label of a tick on an axis whose ticks are `step` seconds apart.
export function tickLabel(time, step) {
  const date = dateOf(time);
  if (step < MINUTE) return toSeconds(date);
  return step >= DAY || date.getHours() + date.getMinutes() === 0 ? day(date) : toMinutes(date);
}

export function ago(iso) {
  if (!iso) return "never";
  const seconds = now() - fromIso(iso);
  for (const [unit, size] of [["days", DAY], ["h", HOUR], ["min", MINUTE]]) {
    if (seconds >= 2 * size) return `${Math.floor(seconds / size)} ${unit} ago`;
  }
  return seconds >= 30 ? `${Math.floor(seconds)} s ago` : "just now";
}
