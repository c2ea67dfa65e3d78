// Asks the server how it is, shows the answer, and asks the user for a token if one is needed.

import { announce, call, setToken } from "./api.js";
import { openDialog } from "./dialogs.js";
import { html, setText } from "./dom.js";
import { sentence } from "./words.js";

const EVERY = 1000; // ms
const PATIENCE = 8000;

export async function keepConnected() {
  let online = false;
  for (;;) {
    try {
      const status = await call("GET", "status", {}, undefined, AbortSignal.timeout(PATIENCE));
      document.body.classList.toggle("read-only", !status.writable);
      show("online", status.writable ? "Connected" : "Read-only");
      announce("status", status);
      if (!online) announce("online");
      online = true;
    } catch (failure) {
      online = false;
      if (failure.status === 401) {
        show("locked", "Locked");
        await askForToken(failure.message);
        continue;
      }
      // A server that refuses the page has a cause to give; one that is gone has none.
      show("offline", "Offline", failure.status ? sentence(failure.message) : undefined);
    }
    await new Promise((resolve) => setTimeout(resolve, EVERY));
  }
}

function show(state, label, cause = "The connection to the server is lost.") {
  const light = document.getElementById("connection");
  light.className = state;
  setText(light.firstChild, label);
  const banner = document.getElementById("offline");
  setText(banner, `${cause} Trying again…`);
  banner.hidden = state !== "offline";
}

function askForToken(cause) {
  const input = html("input", {
    type: "password",
    required: true,
    autofocus: true,
    pattern: "\\s*[!-~]+\\s*",
    title: "ASCII letters, digits and signs, with no spaces",
  });
  const form = html(
    "form.row",
    { method: "dialog", onsubmit: () => setToken(input.value.trim()) },
    html("label.field", {}, "Token", input),
    html("button.primary", {}, "Unlock"),
  );
  const hint = html("p.hint", {}, sentence(cause), " This tab keeps the token until it is closed.");
  return openDialog("Enter a token", [hint, form], { closable: false }).closed;
}
