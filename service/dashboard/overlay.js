// What lies over a chart's lines: incidents, goals, and a mark for each change.

import { html } from "./parts.js";

const THINNEST = 2; // pixels, so that a short incident shows in a week

export function Overlay({ plot, model: { since, until, incidents, goals, marks, times, values } }) {
  const x = (time) => plot.valToPos(Math.min(Math.max(time, since), until), "x");
  const y = (value) => plot.valToPos(value, "y");
  const bottom = y(plot.scales.y.min);
  const band = ({ start, end }) => `M${x(start)} 0h${Math.max(x(end) - x(start), THINNEST)}V${bottom}H${x(start)}z`;
  // A reading between two gaps makes no line.
  const lone = [...values.keys()].filter((i) => values[i] !== null && values[i - 1] == null && values[i + 1] == null);

  function goal({ kind, value, from, to }) {
    const [top, height] = kind === "ceiling" ? [0, y(value)] : [y(value), bottom - y(value)];
    return html`
      ${kind !== "target" && html`<rect class="beyond" x=${x(from)} width=${x(to) - x(from)} y=${top} height=${Math.max(height, 0)} />`}
      <line class="goal ${kind}" x1=${x(from)} x2=${x(to)} y1=${y(value)} y2=${y(value)} />`;
  }

  return html`
    <svg>
      <path class="incidents" d=${incidents.map(band).join("")} />
      <g>${goals.filter(({ kind }) => kind).map(goal)}</g>
      <path class="lone" d=${lone.map((i) => `M${x(times[i])} ${y(values[i])}h0`).join("")} />
      <g>${marks.map(({ time, value, result, text }) => html`<${Mark} result=${result} x=${x(time)} y=${y(value)} text=${text} />`)}</g>
    </svg>`;
}

// The shapes tell outcomes apart where the colours do not.
const DOT = "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0";
const SHAPES = { held: "m0-4.5l4.5 8h-9z", rolled_back: "m-4-4l8 8m0-8l-8 8", outside: "m-3-3h6v6h-6z" };

export const Mark = ({ result, x, y, text }) => html`
  <path class="mark ${result}" d="M${x} ${y}${SHAPES[result] ?? DOT}">${text && html`<title>${text}</title>`}</path>`;
