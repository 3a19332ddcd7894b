// The panels of the `bandit` and `mdp` kinds.

import { card, html, note, svg, table } from "./dom.js";
import { clock, count, number } from "./words.js";

const MOST_ARMS = 50;
const MOST_DECISIONS = 15;

export function banditPanels({ intervals }, decisions) {
  const arms = Object.entries(intervals).sort(([, a], [, b]) => (b.mean ?? -1e300) - (a.mean ?? -1e300));
  const shown = arms.slice(0, MOST_ARMS);
  const ends = shown.flatMap(([, arm]) => Object.values(arm)).filter((value) => value !== null);
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const x = (value) => 6 + (288 * (value - least)) / (most - least || 1);

  const rows = shown.map(([name, { mean, low, high }]) => [
    name,
    mean === null ? "no reward yet" : number(mean),
    low === null ? "" : `${number(low)} to ${number(high)}`,
    mean !== null && svg("svg", { class: "interval", viewBox: "0 0 300 14", "aria-hidden": "true" },
      low !== null && svg("line", { class: "line", x1: x(low), x2: x(high), y1: 7, y2: 7 }),
      svg("circle", { class: "mark", cx: x(mean), cy: 7, r: 4 })),
    `${count((100 * decisions.filter(({ action }) => action === name).length) / (decisions.length || 1))}%`,
  ]);
  return [
    card("Arms",
      rows.length
        ? table(["Arm", "Mean reward", "95% interval", "", "Chosen lately"], rows)
        : note("This bandit has no one mean for each arm. What it has learned is in the API's answer."),
      arms.length > MOST_ARMS && note(`These are the best ${MOST_ARMS} of ${count(arms.length)}.`)),
    latest(["Probability", "Reward"], decisions, (d) => [number(d.probability), number(d.reward)]),
  ];
}

export function mdpPanels({ learned: { policy, visits } }, decisions) {
  const rows = visits.map((tries, state) => [
    state,
    html("b", {}, policy && tries.some(Boolean) ? policy[state] : "–"),
    tries.map(count).join(" · "),
  ]);
  return [
    card("Policy", table(["State", "Action", "Times that each action was tried"], rows)),
    latest(["In state", "Previous reward"], decisions, ({ request }) => [request.state, number(request.reward)]),
  ];
}

function latest(head, decisions, cells) {
  const text = (action) => (typeof action === "object" ? JSON.stringify(action) : action);
  const rows = decisions.slice(-MOST_DECISIONS).reverse().map((d) => [clock(d.time), text(d.action), ...cells(d)]);
  return card("Latest decisions", rows.length ? table(["When", "Action", ...head], rows) : note("None yet."));
}
