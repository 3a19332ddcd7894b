// Tables that update under the user's hands. A row is {key, cells}.

import { html } from "./parts.js";
import { useRef } from "./vendor/hooks.js";

// For rows that come and go, but keep their order.
export const Table = ({ head, rows, kind, body }) => html`
  <table class=${kind}>
    <thead><tr>${head.map((text) => html`<th scope="col">${text}</th>`)}</tr></thead>
    <tbody ref=${body}>
      ${rows.map(({ key, cells, isStale }) => html`
        <tr key=${key} class=${isStale && "stale"}>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}
    </tbody>
  </table>`;

// For rows that are sorted anew. An element that moves loses its focus and its selected text, so
// none moves: the elements are places, and a row that is in use keeps its place among the others.
export function Ranking({ rows, ...rest }) {
  const [body, drawn] = [useRef(), useRef([])];
  const kept = drawn.current.filter((_, index) => isInUse(body.current.rows[index]));
  const others = rows.filter(({ key }) => !kept.some((row) => row.key === key));
  const placed = [];
  for (const row of kept) {
    const fresh = rows.find(({ key }) => key === row.key) ?? { ...row, isStale: true };
    placed[row.place] = { ...fresh, place: row.place };
  }
  for (let place = 0; others.length; place++) placed[place] ??= { ...others.shift(), place };
  drawn.current = placed.filter(Boolean);
  return html`<${Table} body=${body} rows=${drawn.current.map((row) => ({ ...row, key: row.place }))} ...${rest} />`;
}

function isInUse(element) {
  const selection = getSelection();
  return element.contains(document.activeElement) || (!selection.isCollapsed && selection.containsNode(element, true));
}
