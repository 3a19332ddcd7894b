// The frame of every page: whether the service answers, the sign-in, and the view that the address names.

import { useAddress } from "./address.js";
import { setToken } from "./api.js";
import { Controller } from "./controller.js";
import { Fleet } from "./fleet.js";
import { html } from "./parts.js";
import { useConnection } from "./polling.js";
import { useErrorBoundary, useLayoutEffect, useState } from "./vendor/hooks.js";
import { render } from "./vendor/preact.js";

function App() {
  const { name, query } = useAddress();
  const { problem, waiting } = useConnection();
  const [signIns, setSignIns] = useState(0);
  const [crash, forgetCrash] = useErrorBoundary(console.warn);
  useLayoutEffect(() => {
    document.title = name ? `${name} · Trimtab` : "Trimtab";
    forgetCrash();
  }, [name]);

  const notice = crash ? "This page could not be drawn. Reload it to try again." : problem?.message;
  const View = name ? Controller : Fleet;
  return html`
    <header class=${notice && "troubled"}>
      <a href="#" class="brand">Trimtab</a>
      <span role="status">${notice ?? (waiting ? "Loading…" : "Live")}</span>
    </header>
    ${[401, 403].includes(problem?.status) && html`<${SignIn} done=${() => setSignIns(signIns + 1)} />`}
    <main>${!crash && html`<${View} key=${`${signIns} ${name}`} name=${name} query=${query} />`}</main>`;
}

function SignIn({ done }) {
  function submit(event) {
    event.preventDefault();
    setToken(event.target.elements.token.value);
    event.target.reset();
    done();
  }
  return html`
    <form class="card" onSubmit=${submit}>
      <p><label for="token">This service needs a token. A read-only one is enough to look.</label></p>
      <div class="row">
        <input id="token" type="password" autocomplete="current-password" pattern="[ -~]+" required />
        <button>Sign in</button>
      </div>
    </form>`;
}

render(html`<${App} />`, document.body.appendChild(document.createElement("div")));
