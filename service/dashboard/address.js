// The address holds all that the user has chosen, so that a link and Back show the same: #name?key=value

import { useLayoutEffect, useState } from "./vendor/hooks.js";

function read() {
  const [, path, search] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const name = new URLSearchParams(`name=${path}`).get("name"); // decodes, and never throws
  return { name, query: given(Object.fromEntries(new URLSearchParams(search))) };
}

const given = (query) => Object.fromEntries(Object.entries(query).filter(([, value]) => value));

// The address of this view with some parameters changed. An empty one is left out.
export function addressWith(changes) {
  const { name, query } = read();
  const search = String(new URLSearchParams(given({ ...query, ...changes }))).replaceAll("%3A", ":");
  return `#${name}${search && "?"}${search}`;
}

// A step that Back undoes.
export function go(changes) {
  if (addressWith(changes) === addressWith({})) return;
  history.pushState(null, "", addressWith(changes));
  dispatchEvent(new Event("hashchange"));
}

// A change too small to be a step, such as a letter that was typed.
export function amend(changes) {
  history.replaceState(history.state, "", addressWith(changes));
  dispatchEvent(new Event("hashchange"));
}

export function useAddress() {
  const [address, setAddress] = useState(read);
  useLayoutEffect(() => {
    addEventListener("hashchange", () => {
      arrive();
      setAddress(read());
    });
  }, []);
  return address;
}

// The browser would restore the place before the data has come, when the page is still too short.
history.scrollRestoration = "manual";
const places = new Map(); // by visit: how far it was scrolled, and which link the keyboard was on
let visit, returningTo;

function arrive() {
  if (history.state?.visit === visit && visit) return;
  const link = document.querySelector("main a:focus-visible")?.getAttribute("href");
  places.set(visit, { ...places.get(visit), link });
  if (!history.state) history.replaceState({ visit: Math.random() }, "");
  visit = history.state.visit;
  returningTo = places.get(visit);
}

addEventListener("scroll", () => history.state?.visit === visit && places.set(visit, { top: scrollY }));
arrive();

// Once `page` is drawn, goes to its top, or to where the user was if they have come back to it.
export function usePlace(page) {
  useLayoutEffect(() => {
    if (page === undefined) return;
    const { top = 0, link } = returningTo ?? {};
    returningTo = undefined;
    scrollTo(0, top);
    if (link) document.querySelector(`main a[href="${CSS.escape(link)}"]`)?.focus({ preventScroll: true });
  }, [page]);
}
