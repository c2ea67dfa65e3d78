// Modal dialogs and passing notices.

import { button, html } from "./dom.js";
import { sentence } from "./words.js";

export function openDialog(title, content, { wide = false, closable = true } = {}) {
  const heading = html("h2", { id: `title-${document.querySelectorAll("dialog").length}` }, title);
  const close = () => dialog.close();
  const cross = html(
    "button.close",
    { type: "button", "aria-label": "Close", onclick: close },
    "×",
  );
  const dialog = html(
    wide ? "dialog.wide" : "dialog",
    { "aria-labelledby": heading.id },
    html("header", {}, heading, closable && cross),
    html("div.content", {}, content),
  );
  const closed = new Promise((resolve) => dialog.addEventListener("close", resolve));
  closed.then(() => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return { close, closed, heading };
}

/** Whether the user agrees. The safe answer has the focus. */
export async function confirmed(title, consequence, action) {
  let agreed = false;
  const cancel = button("Cancel", () => dialog.close());
  const agree = button(action, () => ((agreed = true), dialog.close()), ".danger");
  const dialog = openDialog(title, [consequence, html("div.actions", {}, cancel, agree)].flat());
  cancel.focus();
  await dialog.closed;
  return agreed;
}

export function notify(text, kind = "") {
  const notice = html(`p.notice${kind}`, {}, text);
  document.getElementById("notices").append(notice);
  setTimeout(() => notice.remove(), kind ? 8000 : 4000);
}

export function complain(failure) {
  notify(sentence(failure.message), ".bad");
}

export function problem(clause) {
  return html("p.problem", { role: "alert" }, sentence(clause));
}
