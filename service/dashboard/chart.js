// One quantity over time.

import { html, svg } from "./dom.js";
import { clock, number, setting } from "./words.js";

const [WIDTH, USUAL_HEIGHT] = [560, 150];
const [USUAL_LEFT, RIGHT, TOP, UNDER_AXIS] = [46, WIDTH - 8, 10, 20];
const [LETTER_WIDTH, ROW_HEIGHT, MOST_LETTERS] = [7.5, 15, 17]; // of the choices on an axis
const GAP = 4; // usual intervals: no line is drawn across a longer silence

// `line` and `beside` are lists of {time, value}, and `marks` also have a `text`.
// `goal` is a {kind, value}. With `choices`, every value is one of those.
export function chart({ title, detail, line, beside = [], goal, choices, marks = [], stepped }) {
  const [start, end] = [line[0].time, line.at(-1).time];
  const other = beside.filter(({ time }) => time >= start && time <= end);
  const values = [...line, ...other, ...marks, goal].map((point) => point?.value).filter((value) => value != null);
  const { ticks, share, inWords, label, left, height } = choices ? axisOfChoices(choices) : axisOfNumbers(values);
  const bottom = height - UNDER_AXIS;
  const x = (time) => left + ((RIGHT - left) * (time - start)) / (end - start || 1);
  const y = (value) => bottom - (bottom - TOP) * share(value);
  const across = (value, name) => svg("line", { class: name, x1: left, x2: RIGHT, y1: y(value), y2: y(value) });
  const shade = (from, to) => svg("rect", { class: "beyond", x: left, y: from, width: RIGHT - left, height: Math.max(to - from, 0) });

  const reading = html("b", {}, inWords(line.at(-1).value));
  const cursor = svg("line", { class: "cursor", y1: TOP, y2: bottom, visibility: "hidden" });
  const picture = svg("svg", {
    viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": `${title} over time`,
    pointermove(event) {
      const at = (event.offsetX * WIDTH) / picture.clientWidth;
      const nearest = line.reduce((a, b) => (Math.abs(x(b.time) - at) < Math.abs(x(a.time) - at) ? b : a));
      reading.textContent = `${inWords(nearest.value)} at ${clock(nearest.time)}`;
      cursor.setAttribute("transform", `translate(${x(nearest.time)})`);
      cursor.setAttribute("visibility", "visible");
    },
    pointerleave() {
      reading.textContent = inWords(line.at(-1).value);
      cursor.setAttribute("visibility", "hidden");
    },
  },
    goal?.kind === "ceiling" && shade(TOP, y(goal.value)),
    goal?.kind === "floor" && shade(y(goal.value), bottom),
    ticks.map((tick) => [across(tick, "grid"), svg("text", { class: "tick", x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, label(tick))]),
    [["start", start], ["middle", (start + end) / 2], ["end", end]].map(([anchor, time]) =>
      svg("text", { x: x(time), y: height - 4, "text-anchor": anchor }, clock(time))),
    goal && across(goal.value, goal.kind),
    svg("path", { class: "beside", d: path(other, x, y, stepped) }),
    svg("path", { class: "line", d: path(line, x, y, stepped) }),
    cursor,
    marks.map(({ time, value, text, applied }) =>
      svg("circle", { class: applied ? "mark" : "mark advice", cx: x(time), cy: y(value), r: 3.5 }, svg("title", {}, text))));

  return html("figure", {}, html("figcaption", {}, `${title} `, reading, html("span", { class: "quiet" }, ` ${detail}`)), picture);
}

// An axis has its ticks, and the `share` of its length at which a value lies.
function axisOfNumbers(values) {
  const ticks = ticksFor(values.length ? values : [0]);
  const share = (value) => (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  return { ticks, share, inWords: number, label: number, left: USUAL_LEFT, height: USUAL_HEIGHT };
}

function axisOfChoices(choices) {
  const inWords = (choice) => setting(choice, { choices });
  const short = (choice) => shortened(inWords(choice));
  return {
    ticks: choices, inWords,
    share: (choice) => (choices.indexOf(choice) + 0.5) / choices.length,
    label: (choice) => [short(choice), short(choice) !== inWords(choice) && svg("title", {}, inWords(choice))],
    left: Math.max(USUAL_LEFT, ...choices.map((choice) => 8 + LETTER_WIDTH * short(choice).length)),
    height: Math.max(USUAL_HEIGHT, TOP + ROW_HEIGHT * choices.length + UNDER_AXIS),
  };
}

// Long names often differ only at one end, so both ends stay.
function shortened(text) {
  const [letters, half] = [[...text], MOST_LETTERS >> 1];
  return letters.length > MOST_LETTERS ? [...letters.slice(0, half), "…", ...letters.slice(-half)].join("") : text;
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
