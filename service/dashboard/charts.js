// The timeline's series as cards of charts, which share one cursor.

import { BesideNote, counterpart } from "./beside.js";
import { Chart } from "./chart.js";
import { setting } from "./numbers.js";
import { Mark } from "./overlay.js";
import { Card, html, own } from "./parts.js";
import { RESULTS, directionOf, moves } from "./status.js";
import { clock } from "./times.js";
import { useMemo, useState } from "./vendor/hooks.js";

const TITLES = { visitors: "What visitors got", reflexes: "Reflexes", signals: "Signals", knobs: "Knobs" };

export function Charts({ timeline, spec, children }) {
  const [cursor, setCursor] = useState(null); // a time
  const models = useMemo(() => timeline.series.map((series) => modelOf(series, timeline, spec)), [timeline]);

  function card(group) {
    const members = models.filter((model) => model.group === group);
    return members.length > 0 && html`
      <${Card} title=${TITLES[group]}>
        ${members.map((model) => html`<${Chart} key=${model.key} model=${model} cursor=${cursor} setCursor=${setCursor} />`)}
        ${group === "knobs" && html`<${Legend} knobs=${members} />`}
      <//>`;
  }

  // The knobs are at the top right, beside what they are meant to help.
  const hasVisitors = models.some(({ group }) => group === "visitors");
  return html`
    <div class="row key quiet">
      <${BesideNote} timeline=${timeline} />
      ${timeline.incidents.length > 0 && html`<p><span class="swatch" /> An overload or a broken limit.</p>`}
      <p>Drag on a chart to zoom; Back undoes it.</p>
    </div>
    <div class="columns">
      <div>${card("visitors")}${!hasVisitors && card("signals")}${card("reflexes")}</div>
      <div>${card("knobs")}${hasVisitors && card("signals")}${children}</div>
    </div>`;
}

// All that one chart shows.
function modelOf(series, timeline, spec) {
  const { group, name } = series;
  const { since, until, incidents, latest } = timeline;
  const knob = group === "knobs" ? own(spec.knobs, name) : undefined;
  const signal = series.goals && own(spec.signals, name);
  return {
    ...series,
    key: `${name} ${Boolean(series.goals)}`, // a signal of the spec may be named "load" too
    since, until, incidents,
    latest: timeline.range.until ? null : latest.time,
    detail: knob ? `your own setting is ${setting(knob.initial, knob)}` : series.detail || directionOf(signal),
    isStepped: group === "knobs",
    beside: counterpart(series, timeline.beside),
    goals: (series.goals ?? []).map((goal, i, all) => ({ ...goal, from: i ? goal.from : since, to: all[i + 1]?.from ?? until })),
    marks: group === "knobs" ? marksOf(series, timeline.changes, spec) : [],
  };
}

const marksOf = ({ name, choices }, changes, spec) =>
  changes.filter(({ to }) => own(to, name) != null && (!choices || choices.includes(to[name])))
    .map(({ time, from, to, result, reason, why }) => ({
      time, result,
      value: choices ? choices.indexOf(to[name]) : to[name],
      text: [`${clock(time)} ${moves(from, to, spec)}: ${RESULTS[result]}`, why, reason].filter(Boolean).join("\n"),
    }));

function Legend({ knobs }) {
  const results = new Set(knobs.flatMap(({ marks }) => marks.map(({ result }) => result)));
  const hasAdvice = knobs.some(({ advice }) => advice.values.some((value) => value !== null));
  const entry = (picture, words) => html`<span><svg viewBox="-9 -6 18 12" aria-hidden="true">${picture}</svg> ${words}</span>`;
  return html`
    <div class="row legend quiet">
      ${hasAdvice && entry(html`<path class="line" d="M-9 0h18" />`, "in force")}
      ${hasAdvice && entry(html`<path class="advice" d="M-9 0h18" />`, "advice, not in force")}
      ${Object.keys(RESULTS).filter((result) => results.has(result))
        .map((result) => entry(html`<${Mark} result=${result} x="0" y="0" />`, RESULTS[result]))}
    </div>`;
}
