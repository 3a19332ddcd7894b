// The panels of the `pool` kind.

import { chart, ticksFor } from "./chart.js";
import { knobPanels } from "./control.js";
import { html, note, svg } from "./dom.js";
import { number } from "./words.js";

const [WIDTH, HEIGHT] = [560, 220];
const [LEFT, RIGHT, TOP, BOTTOM] = [46, WIDTH - 14, 10, HEIGHT - 34];

const perSecond = (name) => (period) => (period[name] == null ? null : period[name] / period.seconds);
const SIGNALS = [
  ["arrivals", "a second", perSecond("arrivals")],
  ["good answers", "a second", perSecond("answers")],
  ["refusals", "a second", perSecond("refusals")],
  ["in flight", "on average", (period) => period.in_flight],
  ["waiting", "on average", (period) => period.waiting],
];

export function poolPanels(controller, decisions, beside) {
  const signals = (lines) => SIGNALS.map(([title, detail, pick]) => chart({ title, detail, ...lines(pick) }));
  const [limit] = Object.values(controller.knobs ?? {});
  return knobPanels(controller, decisions, beside, { signals, picture: controller.learned.curve && curve(controller.learned, limit) });
}

// Answers a second against the number in flight, which is on a logarithmic axis.
function curve({ curve: { in_flight: counts, answers_per_second: middle, low, high }, points }, limit) {
  // Far from any point the band is as wide as the prior, and would flatten all the rest.
  const ticks = ticksFor([0, ...middle, ...points.map((point) => 1.2 * point.answers_per_second)]);
  const [least, most] = [counts[0], counts.at(-1)];
  const x = (count) => LEFT + ((RIGHT - LEFT) * Math.log(Math.max(count, least) / least)) / Math.log(most / least);
  const y = (rate) => BOTTOM - (BOTTOM - TOP) * Math.min(rate / ticks.at(-1), 1);
  const along = (rates) => rates.map((rate, i) => `${x(counts[i])},${y(rate)}`);
  const powers = Array.from({ length: Math.floor(Math.log10(most)) + 1 }, (_, power) => 10 ** power);
  const labels = powers.flatMap((power) => (powers.length < 5 ? [power, 3 * power] : power)).filter((count) => count <= most);

  return [
    html("figure", {},
      svg("svg", { id: "curve", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Answers a second, by requests in flight" },
        ticks.map((tick) => [
          svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(tick), y2: y(tick) }),
          svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, number(tick)),
        ]),
        labels.map((count) => svg("text", { x: x(count), y: BOTTOM + 14, "text-anchor": "middle" }, number(count))),
        svg("text", { x: (LEFT + RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, "requests in flight"),
        svg("polygon", { class: "band", points: [...along(high), ...along(low).reverse()].join(" ") }),
        svg("polyline", { class: "line", points: along(middle).join(" ") }),
        limit <= most && svg("line", { class: "target", x1: x(limit), x2: x(limit), y1: TOP, y2: BOTTOM }),
        points.map(({ in_flight: count, answers_per_second: rate }) =>
          svg("circle", { class: "mark advice", cx: x(count), cy: y(rate), r: 3.5 },
            svg("title", {}, `${number(rate)} a second with ${number(count)} in flight`))))),
    note(`Answers a second: the median curve, in a band that holds 80% of its belief. Dots were measured${limit <= most ? ", and the dashes are the limit" : ""}.`),
  ];
}
