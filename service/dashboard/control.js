// The panels of the `control` kind, and of any other with knobs.

import { chart } from "./chart.js";
import { card, html, note, table } from "./dom.js";
import { aim, clock, goalOf, setting } from "./words.js";

const MOST_CHANGES = 30;

// The log leaves out a figure that is at its default of 0.
const ZEROS = { queue: 0, left: 0, shed: 0 };
const figure = (name) => ({ visitors }) => visitors && { ...ZEROS, ...visitors }[name];
const perSecond = (name) => (period) => (figure(name)(period) == null ? null : figure(name)(period) / period.visitors.seconds);
const VISITORS = [
  ["answers", "a second, to visitors who were still there", perSecond("answers")],
  ["time to an answer", "seconds, on average", figure("answer_seconds")],
  ["queue", "requests waiting, on average", figure("queue")],
  ["left", "a second, before their answer", perSecond("left")],
  ["shed", "a second, with 503", perSecond("shed")],
];

export function controlPanels(controller, decisions, beside) {
  const signals = (lines, shown) => [
    Object.entries(controller.spec.signals).map(([name, signal]) =>
      chart({ title: name, detail: aim(signal), goal: goalOf(signal), ...lines((period) => period.signals?.[name]) })),
    shown.some((period) => period.load != null) &&
      chart({ title: "load", detail: "as measured", ...lines((period) => period.load) }),
  ];
  const visitors = decisions.some(({ request }) => request.visitors) &&
    ((lines) => VISITORS.map(([title, detail, pick]) => chart({ title, detail, ...lines(pick) })));
  return knobPanels(controller, decisions, beside, { signals, visitors });
}

// `signals` and `visitors` make their charts, and `picture` shows what was learned.
export function knobPanels({ spec, explanation }, decisions, beside, { signals, visitors, picture }) {
  const learned = card("What it has learned", picture,
    explanation.length ? html("ul", {}, explanation.map((text) => html("li", {}, text))) : note("Nothing to tell yet."),
    explanation.some((text) => text.includes("±")) && note("± is one standard deviation."));
  if (!decisions.length) return [card("Signals and knobs", note("No decisions yet.")), learned];

  const [ours, theirs] = [periods(decisions), periods(beside.decisions ?? [])];
  const changes = changesIn(ours);
  // The controller beside may have a knob of the same name, with values that this chart has no place for.
  const lines = (pick, choices) => {
    const placed = (value) => ((choices ? choices.includes(value) : typeof value === "number") ? value : null);
    const line = (list) => list.map((period) => ({ time: period.time, value: placed(pick(period)) }));
    return { line: line(ours), beside: line(theirs) };
  };

  const knobs = Object.entries(spec.knobs).map(([name, knob]) =>
    chart({
      title: name, detail: `your own setting is ${setting(knob.initial, knob)}`, stepped: true,
      choices: knob.choices, ...lines((period) => period.knobs[name], knob.choices),
      marks: changes.filter((change) => change.action[name] !== change.knobs[name])
        .map((change) => ({ ...change, value: change.action[name], text: `${moves(change, spec)}: ${change.reason}` })),
    }));

  const rows = changes.slice(-MOST_CHANGES).reverse().map((change) => [
    clock(change.time), moves(change, spec),
    [change.reason, !change.applied && html("span", { class: "badge" }, "not applied")],
  ]);
  const [first, ...others] = [
    visitors && card("What visitors got", visitors(lines)), card("Signals", signals(lines, ours)), card("Knobs", knobs), learned,
  ].filter(Boolean);
  return [
    html("p", { id: "reason" }, html("b", {}, "Now: "), ours.at(-1).reason),
    beside.name && note(theirs.length ? `The grey lines are ${beside.name}.` : `${beside.name} has no decisions to show.`) || null,
    html("div", { class: "columns" }, first, html("div", {}, others)),
    card("Changes", rows.length ? table(["When", "Change", "Why"], rows) : note("None in these decisions.")),
  ];
}

// A knob that a request leaves out was as last advised.
const periods = (decisions) =>
  decisions.map((decision, i) => ({
    ...decision, ...decision.request, time: Date.parse(decision.time),
    knobs: { ...decisions[i - 1]?.action, ...decision.request.knobs },
  }));

// Advice that is repeated because it was not applied counts once.
function changesIn(list) {
  return list
    .map((period, i) => ({ ...period, applied: i + 1 === list.length || differ(list[i + 1].knobs, period.knobs) }))
    .filter((period, i) => period.changed && (period.applied || differ(list[i + 1].action, period.action)));
}

const differ = (a, b) => Object.keys(a).some((name) => a[name] !== b[name]);

const moves = ({ knobs, action }, spec) =>
  Object.keys(action).filter((name) => action[name] !== knobs[name])
    .map((name) => `${name} ${setting(knobs[name], spec.knobs[name])} → ${setting(action[name], spec.knobs[name])}`).join(", ");
