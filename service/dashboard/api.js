// Calls to the service. Paths are relative, so that a proxy may put it under a prefix.

const TIMEOUT_MS = 15000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

// Kept for this tab alone, and never in a cookie, which other sites could make the browser send.
export const setToken = (token) => sessionStorage.setItem("token", token.trim());
export const hasToken = () => sessionStorage.getItem("token") !== null;

export const pathOf = (name) => `v1/controllers/${encodeURIComponent(name)}`;
export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`, {});
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

async function call(path, options) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem("token")}`;
  const response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer.detail);
  return answer;
}
