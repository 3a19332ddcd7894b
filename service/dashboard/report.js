// What happened in the range, in words, and advice on a fixed setting.

import { amend } from "./address.js";
import { get, pathOf } from "./api.js";
import { count } from "./numbers.js";
import { Copyable, Note, Sentences, html } from "./parts.js";
import { usePolled } from "./polling.js";
import { addressOfRange, refreshMs } from "./range.js";
import { clock, fromIso } from "./times.js";

const SLOWER = 5; // than the charts: text that is being read should hold still
const LEAST_MARGIN = 60; // seconds that are shown before and after an incident

export function Report({ name, range, isOpen }) {
  const load = () => get(`${pathOf(name)}/report`, "advice", range);
  function everyMs({ since, until }) {
    const wait = refreshMs({ since: fromIso(since), until: fromIso(until), range });
    return wait && SLOWER * wait;
  }
  const { answer: report, isStale, problem } = usePolled(JSON.stringify(range), load, everyMs);
  const many = report?.incident_count;

  return html`
    <details class="card report" open=${isOpen} onToggle=${({ target }) => target.open !== isOpen && amend({ report: target.open ? "open" : "" })}>
      <summary>
        <h2>Report</h2>
        ${report ? html`
          <span class=${isStale && "stale"}>
            <span class=${many ? "bad" : "quiet"}>${many ? count(many) : "No"} ${many === 1 ? "incident" : "incidents"}.</span> ${report.advice.headline}
          </span>` : html`<span class="quiet">${problem ? "It could not be loaded." : "Loading…"}</span>`}
      </summary>
      ${report && html`
        <div class=${isStale && "stale"}>
          <div class="columns"><${Story} ...${report} /><${Advice} ...${report.advice} /></div>
          ${many > 0 && html`<${Incidents} listed=${report.incidents} many=${many} />`}
        </div>`}
    </details>`;
}

const Story = ({ summary, visitors, changes }) => html`
  <div>
    <h3>In short</h3>
    <${Sentences} of=${summary} />
    <${Section} title="What visitors got" sentences=${visitors.sentences} />
    <${Section} title="What was changed" sentences=${changes.sentences} />
  </div>`;

const Incidents = ({ listed, many }) => html`
  <h3>Incidents</h3>
  ${many > listed.length && html`<${Note}>These are the gravest ${listed.length} of ${count(many)}.<//>`}
  <div>${listed.map((incident) => html`<${Incident} key=${`${incident.kind} ${incident.signal} ${incident.start}`} ...${incident} />`)}</div>`;

const Section = ({ title, sentences }) => sentences.length > 0 && html`<h3>${title}</h3><${Sentences} of=${sentences} />`;

function Incident({ start, end, headline, sentences, ongoing }) {
  const [from, to] = [fromIso(start), fromIso(end)];
  const margin = Math.max((to - from) / 2, LEAST_MARGIN);
  // The report folds away, so that the charts are in view. Back opens it again.
  return html`
    <div class="incident">
      <div>
        <a href=${addressOfRange(from - margin, to + margin, { report: "" })} onClick=${() => setTimeout(() => scrollTo(0, 0))}>
          ${clock(from)}<br />${headline}
        </a>
        ${ongoing && html` <span class="badge overloaded">not over</span>`}
      </div>
      <${Sentences} of=${sentences} />
    </div>`;
}

const Advice = ({ headline, evidence, config }) => html`
  <div>
    <h3>Advice</h3>
    <p><b>${headline}</b></p>
    ${config.length > 0 && html`<${Copyable} text=${config.join("\n")} />`}
    <${Sentences} of=${evidence} />
  </div>`;
