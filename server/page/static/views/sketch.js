// A pad to draw an outline on. It gives the drawing as a picture, as a scanned sketch would be.

import { button, html } from "../base/dom.js";
import { fileButton } from "../base/files.js";

const SIDE = 512;

/** `search` is called with a file after each stroke, and with null when the pad is cleared. */
export function sketchPad(search) {
  const canvas = html("canvas", {
    width: SIDE,
    height: SIDE,
    role: "img",
    "aria-label": "Sketch pad",
  });
  const context = canvas.getContext("2d");
  Object.assign(context, {
    fillStyle: "#f4f6fa",
    strokeStyle: "#131822",
    lineWidth: 5,
    lineCap: "round",
  });
  let last = null;
  let used = false;

  const placeOf = (event) =>
    [event.offsetX, event.offsetY].map((each) => (each * SIDE) / canvas.clientWidth);
  const wipe = () => context.fillRect(0, 0, SIDE, SIDE);

  function clear() {
    wipe();
    if (used) search(null);
    used = false;
  }

  function use(file) {
    used = true;
    search(file);
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    last = placeOf(event);
  };
  canvas.onpointermove = (event) => {
    if (!last) return;
    context.beginPath();
    context.moveTo(...last);
    context.lineTo(...(last = placeOf(event)));
    context.stroke();
  };
  canvas.onlostpointercapture = () => {
    last = null;
    canvas.toBlob((blob) => use(new File([blob], "sketch.png")));
  };

  const fromFile = fileButton("Use a file", ([file]) => (wipe(), use(file)));
  const hint = html("p.hint", {}, "Draw the outline, at any size or angle.");
  const actions = html("div.actions", {}, fromFile, button("Clear", clear));
  return {
    element: html("aside.panel.pad", { "aria-label": "Search by sketch" }, hint, canvas, actions),
    clear,
  };
}
