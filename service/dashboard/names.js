// Names to pick from, for one that is half typed or mistyped.

import { get } from "./api.js";

const MOST_NAMES = 8;
const MOST_LOOKED_AT = 50;

// Searches for ever less of the text, until some controller is `wanted`.
export async function namesLike(text, wanted = () => true) {
  const search = text.match(/^[\w.:@-]{0,128}/)[0];
  try {
    const { controllers } = await get("v1/fleet", "controllers", { search, limit: MOST_LOOKED_AT });
    const names = controllers.filter(wanted).map(({ name }) => name);
    return names.length || !search ? names.slice(0, MOST_NAMES) : namesLike(search.slice(0, search.length >> 1), wanted);
  } catch {
    return []; // they are only a help, and the page's notice tells of the service
  }
}
