// Files in, by dropping or choosing, and files out.

import { button, html } from "./dom.js";

export function acceptDrops(take) {
  const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
  const light = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("dragover", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    light(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || light(false));
  addEventListener("drop", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    light(false);
    const files = [...event.dataTransfer.files];
    if (files.length && !document.querySelector("dialog")) take(files);
  });
}

export function fileButton(label, take, { kind = "", multiple = false } = {}) {
  const input = html("input", { type: "file", multiple });
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // or choosing the same file again would do nothing
    if (files.length) take(files);
  });
  return button(label, () => input.click(), kind);
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const stemOf = (name) => name.replace(/(?<=.)\.[^.]*$/, "");
