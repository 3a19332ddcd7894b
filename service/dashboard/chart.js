// One quantity over time.

import { html, svg } from "./dom.js";
import { clock, number } from "./words.js";

const [WIDTH, HEIGHT] = [560, 150];
const [LEFT, RIGHT, TOP, BOTTOM] = [46, WIDTH - 8, 10, HEIGHT - 20];
const GAP = 4; // usual intervals: no line is drawn across a longer silence

// `line` and `beside` are lists of {time, value}, and `marks` also have a `text`.
export function chart({ title, detail, line, beside = [], goal, isCeiling, marks = [], stepped }) {
  const [start, end] = [line[0].time, line.at(-1).time];
  const other = beside.filter(({ time }) => time >= start && time <= end);
  const values = [...line, ...other, ...marks, { value: goal }].map((p) => p.value).filter((v) => v != null);
  const ticks = ticksFor(values.length ? values : [0]);
  const x = (time) => LEFT + ((RIGHT - LEFT) * (time - start)) / (end - start || 1);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const across = (value, name) => svg("line", { class: name, x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) });

  const reading = html("b", {}, number(line.at(-1).value));
  const cursor = svg("line", { class: "cursor", y1: TOP, y2: BOTTOM, visibility: "hidden" });
  const picture = svg("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title} over time`,
    pointermove(event) {
      const at = (event.offsetX * WIDTH) / picture.clientWidth;
      const nearest = line.reduce((a, b) => (Math.abs(x(b.time) - at) < Math.abs(x(a.time) - at) ? b : a));
      reading.textContent = `${number(nearest.value)} at ${clock(nearest.time)}`;
      cursor.setAttribute("transform", `translate(${x(nearest.time)})`);
      cursor.setAttribute("visibility", "visible");
    },
    pointerleave() {
      reading.textContent = number(line.at(-1).value);
      cursor.setAttribute("visibility", "hidden");
    },
  },
    isCeiling && svg("rect", { class: "over", x: LEFT, y: TOP, width: RIGHT - LEFT, height: y(goal) - TOP }),
    ticks.map((tick) => [across(tick, "grid"), svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, number(tick))]),
    [["start", start], ["middle", (start + end) / 2], ["end", end]].map(([anchor, time]) =>
      svg("text", { x: x(time), y: HEIGHT - 4, "text-anchor": anchor }, clock(time))),
    goal != null && across(goal, isCeiling ? "ceiling" : "target"),
    svg("path", { class: "beside", d: path(other, x, y, stepped) }),
    svg("path", { class: "line", d: path(line, x, y, stepped) }),
    cursor,
    marks.map(({ time, value, text, applied }) =>
      svg("circle", { class: applied ? "mark" : "mark advice", cx: x(time), cy: y(value), r: 3.5 }, svg("title", {}, text))));

  return html("figure", {}, html("figcaption", {}, `${title} `, reading, html("span", { class: "quiet" }, ` ${detail}`)), picture);
}

// A knob's value held through the period that ended at its point.
function path(points, x, y, stepped) {
  const intervals = points.slice(1).map((point, i) => point.time - points[i].time).sort((a, b) => a - b);
  const longest = Math.max(GAP * intervals[intervals.length >> 1], 5000);
  return points.map(({ time, value }, i) => {
    if (value == null) return "";
    const joined = points[i - 1]?.value != null && time - points[i - 1].time <= longest;
    if (!joined) return `M${x(time)} ${y(value)}h0`;
    return stepped ? `V${y(value)}H${x(time)}` : `L${x(time)} ${y(value)}`;
  }).join("");
}

// Round numbers that span the values, from zero if that is not far.
export function ticksFor(values) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (low > 0 && low < high / 2) low = 0;
  const margin = high - low > Math.abs(high) / 25 ? 0 : Math.abs(high) / 20 || 1;
  [low, high] = [low && low - margin, high + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 4.001 >= high - low);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
}
