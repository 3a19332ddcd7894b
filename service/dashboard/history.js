// The panels of a controller with knobs, over the chosen range of time.

import { get, pathOf } from "./api.js";
import { BesideInput, loadBeside } from "./beside.js";
import { Changes } from "./changes.js";
import { Charts } from "./charts.js";
import { Curve } from "./curve.js";
import { count } from "./numbers.js";
import { Card, Note, Sentences, html } from "./parts.js";
import { usePolled } from "./polling.js";
import { RangePicker, USUAL_SPAN, addressOfRange, refreshMs } from "./range.js";
import { Report } from "./report.js";
import { clock, now, toIso } from "./times.js";

const BUCKETS = 400; // each gives up to four points, for a chart of 300 to 550 pixels
const RECENT_SECONDS = 60;

export function History({ controller, query }) {
  const { name, kind, began } = controller;
  const range = { since: query.since ?? (query.until ? undefined : USUAL_SPAN), until: query.until };
  const question = JSON.stringify([range, query.beside, kind, began]);
  const { answer: timeline, isStale, problem } = usePolled(question, () => load(name, range, query.beside), refreshMs);
  const isShown = timeline && problem?.status !== 422;

  return html`
    <div class="row tools">
      <${RangePicker} range=${range} shown=${timeline} />
      <${BesideInput} name=${name} beside=${query.beside ?? ""} />
    </div>
    ${problem?.status === 422 && html`<p><a href=${addressOfRange()}>Show the last hour</a></p>`}
    ${isShown && html`
      <div class=${isStale && "stale"} aria-busy=${isStale}>
        ${timeline.decisions > 0 ? html`
          <${Report} name=${name} range=${timeline.range} isOpen=${"report" in query} />
          <p><b>${when(timeline.latest.time)}: </b>${timeline.latest.reason}</p>
          <${Charts} timeline=${timeline} spec=${controller.spec}><${Learned} ...${controller} /><//>
          <${Changes} key=${question} timeline=${timeline} spec=${controller.spec} />
        ` : html`<${Empty} log=${timeline.log} /><${Learned} ...${controller} />`}
      </div>`}`;
}

const when = (time) => (now() - time < RECENT_SECONDS ? "Now" : `At ${clock(time)}`);

async function load(name, range, beside) {
  const timelineOf = (of, times) => get(`${pathOf(of)}/timeline`, "series", { ...times, points: BUCKETS });
  let timeline = await timelineOf(name, range);
  // A young log gets the whole width, and all the buckets.
  if (!range.until && timeline.decisions && timeline.log.first > (timeline.since + timeline.until) / 2) {
    timeline = await timelineOf(name, { since: toIso(Math.floor(timeline.log.first)) });
  }
  const same = { since: toIso(timeline.since), until: toIso(timeline.until) };
  return { ...timeline, range, beside: beside && (await loadBeside(name, beside, () => timelineOf(beside, same))) };
}

function Empty({ log: { first, last } }) {
  if (first === null) return html`<${Card} title="No decisions yet"><${Note}>Charts appear with its first report.<//><//>`;
  return html`
    <${Card} title="No decisions in this range">
      <p>Its log runs from ${clock(first)} to ${clock(last)}.</p>
      <a href=${addressOfRange(Math.max(first, last - 86400), last + 1)}>Show the end of the log</a>
    <//>`;
}

const Learned = ({ learned, explanation, knobs, began }) => html`
  <${Card} title="What it has learned">
    ${learned.curve && html`<${Curve} ...${learned} limit=${Object.values(knobs)[0]} />`}
    ${explanation.length ? html`<${Sentences} of=${explanation} />` : html`<${Note}>Nothing to tell yet.<//>`}
    ${explanation.some((text) => text.includes("±")) && html`<${Note}>± is one standard deviation.<//>`}
    ${began > 0 && html`<${Note}>It started afresh with another spec, after decision ${count(began)}.<//>`}
  <//>`;
