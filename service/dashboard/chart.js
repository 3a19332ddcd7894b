// One quantity over time, with its reading at the cursor.

import { numbers, settings } from "./numbers.js";
import { html } from "./parts.js";
import { Plot } from "./plot.js";
import { zoomTo } from "./range.js";
import { breaks } from "./status.js";
import { clock } from "./times.js";
import { useLayoutEffect, useRef } from "./vendor/hooks.js";

const LEAST_DRAG = 12; // pixels: a shorter one is a click or a tap
const KEY_STEPS = 60; // presses of an arrow that cross the chart

export function Chart({ model, cursor, setCursor }) {
  const [element, plot, dragFrom] = [useRef(), useRef(), useRef(null)];
  const at = cursor !== null && cursor >= model.since && cursor <= model.until ? cursor : null;

  useLayoutEffect(() => {
    if (plot.current) plot.current.show(model);
    else plot.current = new Plot(element.current, model);
  }, [model]);
  useLayoutEffect(() => () => plot.current.destroy(), []);
  useLayoutEffect(() => plot.current.point(at), [at, model]);

  function onPointerDown(event) {
    if (event.button !== 0) return;
    dragFrom.current = event.clientX;
    element.current.setPointerCapture(event.pointerId);
    setCursor(plot.current.timeAt(event.clientX));
  }

  function onPointerMove({ clientX }) {
    setCursor(plot.current.timeAt(clientX));
    if (dragFrom.current !== null) plot.current.select(dragFrom.current, clientX);
  }

  function onPointerUp({ clientX }) {
    const ends = [dragFrom.current ?? clientX, clientX].sort((a, b) => a - b);
    const [start, end] = ends.map((x) => plot.current.timeAt(x));
    if (ends[1] - ends[0] >= LEAST_DRAG && start < end) zoomTo(start, end);
    endDrag();
  }

  function endDrag() {
    dragFrom.current = null;
    plot.current.select(0, 0);
  }

  function onKeyDown(event) {
    const { since, until } = model;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key] * ((until - since) / KEY_STEPS);
    if (event.key === "Escape") setCursor(null);
    if (!step || event.altKey || event.metaKey) return; // with those, an arrow is Back
    event.preventDefault();
    setCursor(Math.min(Math.max((at ?? until) + step, since), until));
  }

  // A finger leaves as soon as it is lifted, and its reading stays until a tap elsewhere.
  return html`
    <figure>
      <${Caption} model=${model} at=${at} />
      <div class="plot" ref=${element} role="img" aria-label="${model.name} over time" tabindex="0"
        onPointerDown=${onPointerDown} onPointerMove=${onPointerMove} onPointerUp=${onPointerUp}
        onPointerCancel=${() => (endDrag(), setCursor(null))}
        onPointerLeave=${({ pointerType }) => pointerType !== "touch" && setCursor(null)}
        onKeyDown=${onKeyDown} onBlur=${({ relatedTarget }) => relatedTarget?.matches(".plot") || setCursor(null)} />
    </figure>`;
}

function Caption({ model, at }) {
  const { name, detail, choices, isStepped, goals, latest } = model;
  const read = (series) => (series ? pointAt(series, at ?? model.times.at(-1), isStepped) : {});
  const [{ time, value }, { value: advice }, { value: beside }] = [model, model.advice, model.beside].map(read);
  const goal = goals.findLast(({ from }) => from <= (time ?? at));
  const inWords = (...values) =>
    choices ? settings(values.map((position) => choices[position]), model) : (isStepped ? settings : numbers)(values);
  const [reading, level, advised] = inWords(value, goal?.value, advice);
  const isLatest = at === null && latest !== null && time >= latest - 1;

  return html`
    <figcaption>
      <span class="name">${name} </span>
      <b class=${breaks(value, goal) && "bad"}>${reading}</b>
      ${advice != null && html`<span class="advised"> advice ${advised}</span>`}
      ${at !== null && beside != null && html`<span class="quiet"> (grey ${inWords(beside)})</span>`}
      <span class="quiet detail"> ${goal?.kind ? `${goal.kind} ${level}` : detail}</span>
      ${!isLatest && html`<time class="quiet">at ${clock(time ?? at)}</time>`}
    </figcaption>`;
}

// The point that is drawn at a time. In a gap there is none, and beyond the ends only one close by.
function pointAt({ times, values }, time, isStepped) {
  const before = times.findLastIndex((each) => each <= time);
  const after = before + 1;
  const nearest = after < times.length && !(time - times[before] <= times[after] - time) ? after : before;
  const isOnLine = values[before] != null && after < times.length && (isStepped || values[after] !== null);
  if (isOnLine && isStepped) return { time, value: values[before] };
  const isClose = Math.abs(times[nearest] - time) <= (times.at(-1) - times[0]) / KEY_STEPS || times.length === 1;
  return isOnLine || isClose ? { time: times[nearest], value: values[nearest] } : {};
}
