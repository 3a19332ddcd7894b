// Shows the view that the address names, and keeps it fresh.

import { Refusal, hasToken, setToken } from "./api.js";
import { controllerView } from "./controller.js";
import { fleetView } from "./fleet.js";
import { clock } from "./words.js";

const [main, connection, signIn] = ["main", "#connection", "#sign-in"].map((s) => document.querySelector(s));
let view, timer, latest, freshAt;

async function refresh() {
  clearTimeout(timer);
  const turn = (latest = {});
  let trouble = "";
  try {
    const draw = await view.load();
    if (turn !== latest) return; // a newer request has overtaken this one
    draw();
    freshAt = Date.now();
    signIn.hidden = true;
  } catch (error) {
    if (turn !== latest) return;
    if (error.status === 401 || error.status === 403) signIn.hidden = false;
    trouble = explain(error);
  }
  connection.textContent = trouble || "Live";
  connection.className = trouble ? "bad" : "quiet";
  main.classList.toggle("stale", trouble !== "");
  main.hidden = !freshAt;
  if (!document.hidden) timer = setTimeout(refresh, view.everyMs);
}

function explain(error) {
  if (error.status === 401) return hasToken() ? "That token is not valid" : "Not signed in";
  if (error instanceof Refusal) return error.message;
  console.warn(error);
  return `No answer from the service${freshAt ? ` since ${clock(freshAt)}` : ""}`;
}

function open() {
  const [path, query] = location.hash.slice(1).split("?");
  const name = new URLSearchParams(`name=${path}`).get("name"); // decodes, and never throws
  const parameters = new URLSearchParams(query);
  view = name ? controllerView(name, parameters, refresh) : fleetView(parameters, refresh);
  document.title = name ? `${name} · Trimtab` : "Trimtab";
  freshAt = null;
  main.replaceChildren(view.element);
  refresh();
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(signIn.elements.token.value);
  signIn.reset();
  refresh();
});
addEventListener("hashchange", open);
document.addEventListener("visibilitychange", refresh);
open();
