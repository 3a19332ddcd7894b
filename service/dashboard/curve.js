// What a pool has learned: answers a second against the number in flight, on a logarithmic axis.

import { number, numbers, ticksFor } from "./numbers.js";
import { Note, html } from "./parts.js";

const [WIDTH, HEIGHT] = [480, 200];
const [LEFT, RIGHT, TOP, BOTTOM] = [46, WIDTH - 14, 10, HEIGHT - 34];

export function Curve({ curve: { in_flight: counts, answers_per_second: middle, low, high }, points, limit }) {
  // Far from any point the band is as wide as the prior, and would flatten all the rest.
  const ticks = ticksFor([0, ...middle, ...points.map((point) => 1.2 * point.answers_per_second)]);
  const [least, most] = [counts[0], counts.at(-1)];
  const x = (count) => LEFT + ((RIGHT - LEFT) * Math.log(Math.max(count, least) / least)) / Math.log(most / least);
  const y = (rate) => BOTTOM - (BOTTOM - TOP) * Math.min(rate / ticks.at(-1), 1);
  const along = (rates) => rates.map((rate, i) => `${x(counts[i])},${y(rate)}`);
  const powers = Array.from({ length: Math.floor(Math.log10(most)) + 1 }, (_, power) => 10 ** power);
  const labels = powers.flatMap((power) => (powers.length < 5 ? [power, 3 * power] : power)).filter((count) => count <= most);

  return html`
    <svg class="curve" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Answers a second, by requests in flight">
      ${numbers(ticks).map((label, i) => html`
        <line class="grid" x1=${LEFT} x2=${RIGHT} y1=${y(ticks[i])} y2=${y(ticks[i])} />
        <text x=${LEFT - 6} y=${y(ticks[i]) + 4} text-anchor="end">${label}</text>`)}
      ${labels.map((count) => html`<text x=${x(count)} y=${BOTTOM + 14} text-anchor="middle">${number(count)}</text>`)}
      <text x=${(LEFT + RIGHT) / 2} y=${HEIGHT - 4} text-anchor="middle">requests in flight</text>
      <polygon class="band" points=${[...along(high), ...along(low).reverse()].join(" ")} />
      <polyline class="line" points=${along(middle).join(" ")} />
      ${limit <= most && html`<line class="goal target" x1=${x(limit)} x2=${x(limit)} y1=${TOP} y2=${BOTTOM} />`}
      ${points.map(({ in_flight: count, answers_per_second: rate }) => html`
        <circle class="measured" cx=${x(count)} cy=${y(rate)} r="3.5">
          <title>${number(rate)} a second with ${number(count)} in flight</title>
        </circle>`)}
    </svg>
    <${Note}>
      Answers a second: the median curve, in a band that holds 80% of its belief.
      Dots were measured${limit <= most && ", and the dashes are the limit"}.
    <//>`;
}
