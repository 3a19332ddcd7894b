// Calls to the service. Paths are relative, so that a proxy may put it under a prefix.

import { setServiceTime } from "./times.js";

const TIMEOUT_MS = 20000;

// The service's own answer to a request that it will not serve.
export class Refusal extends Error {
  constructor(status, { detail, field }) {
    super(detail);
    Object.assign(this, { status, field });
  }
}

// An answer from something else, such as a proxy's error or its page for logging in.
export class StrangeAnswer extends Error {}

// Kept for this tab alone, and never in a cookie, which other sites could make the browser send.
export const setToken = (token) => sessionStorage.setItem("token", token.trim());
export const hasToken = () => sessionStorage.getItem("token") !== null;
export const forgetToken = () => sessionStorage.removeItem("token");

// `expected` is a field that the service's answer always has.
export function get(path, expected, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return call(`${path}?${new URLSearchParams(given)}`, expected, {});
}

export const post = (path, expected, body) => call(path, expected, { method: "POST", body: JSON.stringify(body) });

export function pathOf(name) {
  // Any other would be another path, or get a pattern for an answer.
  if (!/^[A-Za-z0-9][\w.:@-]{0,127}$/.test(name)) throw new Refusal(404, { detail: "no such controller" });
  return `v1/controllers/${name}`;
}

async function call(path, expected, options) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem("token")}`;
  const response = await fetch(path, { ...options, headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  const answer = await response.json().catch(() => null);
  if (!response.ok && typeof answer?.detail === "string" && "field" in answer) throw new Refusal(response.status, answer);
  if (!response.ok || answer?.[expected] === undefined) throw new StrangeAnswer(`HTTP ${response.status}`);
  setServiceTime(response.headers.get("Date"));
  return answer;
}
