// Choosing a range of time.

import { addressWith, go } from "./address.js";
import { Button, html } from "./parts.js";
import { now, toIso, toLocal } from "./times.js";
import { useLayoutEffect, useRef, useState } from "./vendor/hooks.js";

export const USUAL_SPAN = "1h";
const SPANS = [["1h", "Last hour"], ["1d", "Day"], ["7d", "Week"]];
const [SHORTEST_MS, LONGEST_MS] = [2000, 120000]; // between refreshes
const SETTLED_SECONDS = 10; // after which no more decisions arrive for a time

// An hour every two seconds, and longer ranges less often. One that is over is never asked for again.
export function refreshMs({ since, until, range }) {
  if (range.until && until < now() - SETTLED_SECONDS) return null;
  return Math.min(Math.max((SHORTEST_MS * (Math.min(until, now()) - since)) / 3600, SHORTEST_MS), LONGEST_MS);
}

// With no times, the usual range.
const parameters = (start, end) =>
  start === undefined ? { since: "", until: "" } : { since: toIso(Math.floor(start)), until: toIso(Math.ceil(end)) };
export const addressOfRange = (start, end, more) => addressWith({ ...parameters(start, end), ...more });
export const zoomTo = (start, end) => go(parameters(start, end));

export function RangePicker({ range, shown }) {
  const [isOpen, setOpen] = useState(false);
  const span = !range.until && SPANS.find(([since]) => since === range.since)?.[0];

  function choose(since) {
    setOpen(false);
    go({ since: since === USUAL_SPAN ? "" : since, until: "" });
  }

  return html`
    <div class="segments" role="group" aria-label="Range of time">
      ${SPANS.map(([since, label]) => html`<${Button} aria-pressed=${span === since} onClick=${() => choose(since)}>${label}<//>`)}
      <${Button} aria-pressed=${!span} onClick=${() => setOpen(!isOpen)}>Range…<//>
    </div>
    ${(isOpen || !span) && shown && html`<${RangeForm} ...${shown} />`}`;
}

function RangeForm({ since, until, range }) {
  const form = useRef();
  const [mistake, setMistake] = useState("");
  // Only another range fills the inputs: a refresh leaves alone what is being typed.
  useLayoutEffect(() => {
    form.current.elements.from.value = toLocal(since);
    form.current.elements.to.value = toLocal(Math.ceil(until));
    setMistake("");
  }, [range.since, range.until]);

  function submit(event) {
    event.preventDefault();
    const [start, end] = ["from", "to"].map((name) => Date.parse(event.target.elements[name].value) / 1000);
    setMistake(start < end ? "" : "“From” must be before “To”.");
    if (start < end) zoomTo(start, end);
  }

  const input = (name) => html`<input name=${name} type="datetime-local" step="1" max="9999-01-01T00:00" required />`;
  return html`
    <form class="row range" ref=${form} onSubmit=${submit}>
      <label><span>From</span> ${input("from")}</label>
      <label><span>To</span> ${input("to")}</label>
      <button>Show</button>
      ${mistake && html`<span class="bad" role="alert">${mistake}</span>`}
    </form>`;
}
