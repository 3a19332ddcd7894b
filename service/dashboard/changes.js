// The table of changes and of advice, newest first.

import { count } from "./numbers.js";
import { Button, Card, Note, html } from "./parts.js";
import { Result, moves } from "./status.js";
import { Table } from "./tables.js";
import { clock } from "./times.js";
import { useState } from "./vendor/hooks.js";

const FIRST_SHOWN = 30;

export function Changes({ timeline: { changes, change_count: total }, spec }) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = changes.toReversed().slice(0, showsAll ? undefined : FIRST_SHOWN);
  const rows = shown.map(({ time, until, repeats, from, to, result, reason, why }) => ({
    key: `${time} ${result === "outside"}`,
    cells: [
      html`${clock(time)}${repeats > 1 && html`<div class="quiet">${count(repeats)} times, until ${clock(until)}</div>`}`,
      moves(from, to, spec),
      html`<${Result} of=${result} />${why && html`<div>${why}</div>`}`,
      reason,
    ],
  }));
  return html`
    <${Card} title="Changes">
      ${rows.length
        ? html`<${Table} kind="changes" head=${["When", "Change", "Outcome", "Why"]} rows=${rows} />`
        : html`<${Note}>None in this range.<//>`}
      ${total > rows.length && html`
        <div class="row">
          <${Note}>These are ${count(rows.length)} of ${count(total)}. A shorter range shows others.<//>
          ${changes.length > rows.length && html`<${Button} onClick=${() => setShowsAll(true)}>Show ${count(changes.length)}<//>`}
        </div>`}
    <//>`;
}
