// Keeps answers fresh, and knows whether all that the page shows is.

import { Refusal, StrangeAnswer, hasToken } from "./api.js";
import { clock, now } from "./times.js";
import { useLayoutEffect, useReducer, useRef, useState } from "./vendor/hooks.js";

const SLOW_MS = 4000; // an answer that takes longer is worth a notice
const RETRY_MS = 3000;
const LONGEST_PRESS_MS = 5000; // in case the end of a press is never reported

const polls = new Map(); // the state of each that is on the page
let onChange = () => {};

export function useConnection() {
  [, onChange] = useReducer((renders) => renders + 1, 0);
  const states = [...polls.values()];
  return {
    problem: states.find((state) => state.problem)?.problem,
    waiting: !states.length || states.some((state) => state.waiting),
  };
}

// Calls `load` now, whenever the text `question` changes, and `everyMs(answer)` after each answer,
// unless that is null. The last answer stays until there is another, and `answered` is its question.
export function usePolled(question, load, everyMs) {
  const [state, setState] = useState({});
  const [refreshes, refresh] = useReducer((count) => count + 1, 0);
  const poll = useRef({}).current;

  function tell(news) {
    polls.set(poll, news);
    onChange();
  }

  useLayoutEffect(() => {
    let timer, isCurrent = true;

    async function ask() {
      const isUntroubled = () => !polls.get(poll).problem;
      timer = setTimeout(() => isUntroubled() && tell({ problem: { message: `The service is slow to answer${since(poll)}` } }), SLOW_MS);
      const { answer, error } = await load().then((answer) => ({ answer }), (error) => ({ error }));
      clearTimeout(timer);
      await endOfPress;
      if (!isCurrent) return;
      const problem = error && explain(error, poll);
      if (!error) poll.freshAt = now();
      setState((last) => (error ? { ...last, problem } : { answer, answered: question }));
      tell({ problem });
      const wait = error ? RETRY_MS : everyMs(answer);
      if (wait !== null) timer = setTimeout(() => document.hidden || ask(), wait);
    }

    const onReturn = () => document.hidden || refresh();
    document.addEventListener("visibilitychange", onReturn);
    tell({ ...polls.get(poll), waiting: true });
    ask();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", onReturn);
    };
  }, [question, refreshes]);

  useLayoutEffect(() => () => {
    polls.delete(poll);
    onChange();
  }, []);

  return { ...state, refresh, isStale: Boolean(state.problem) || state.answered !== question };
}

const since = ({ freshAt }) => (freshAt ? `. This is how it was at ${clock(freshAt)}` : "");

function explain(error, poll) {
  const { status, field } = error;
  if (status === 401) return { status, message: hasToken() ? "That token is not valid" : "Not signed in" };
  if (status === 404) return { status, message: "No such controller" };
  if (field === "since" || field === "until") return { status, message: `This range cannot be shown (${error.message})` };
  if (status === 422) return { status, message: `The “${field}” in this address is not valid` };
  if (error instanceof Refusal) return { status, message: `The service says: ${error.message}${since(poll)}` };
  if (error instanceof StrangeAnswer) return { message: `Something other than the service answered (${error.message})${since(poll)}` };
  console.warn(error);
  return { message: `No answer from the service${since(poll)}` };
}

// Nothing moves between a press and its release, or the click would land on something else.
let endOfPress, release;
addEventListener("pointerdown", ({ button }) => {
  release?.();
  if (button !== 0) return;
  endOfPress = new Promise((resolve) => {
    release = () => setTimeout(resolve); // after the click
    setTimeout(resolve, LONGEST_PRESS_MS);
  });
});
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => release?.());
