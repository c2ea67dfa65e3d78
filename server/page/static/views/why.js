// The dialog for one object: the evidence for its name, and for an unknown, a way to teach it.

import { call, enroll } from "../base/api.js";
import { notify, openDialog, problem } from "../base/dialogs.js";
import { fill, html } from "../base/dom.js";
import { thumbnail } from "../base/figures.js";
import { poseOf, sentence } from "../base/words.js";
import { fitsOf, patchesOf } from "./evidence.js";

export async function explain(frame, object) {
  const content = html("div.why", {}, html("p.hint", {}, "Gathering the evidence…"));
  const dialog = openDialog(object.id ?? "Unknown object", content, { wide: true });
  if (!frame.image) {
    return fill(
      content,
      html("p.hint", {}, "This stream sends contours, and only pictures can be explained."),
    );
  }
  const picture = copyOf(frame.image); // now, before the stream moves on and releases it
  const [x, y] = object.center;
  try {
    const why = await call("POST", "explanation", { x, y }, frame.bytes);
    fill(
      content,
      verdictOf(why.object, object),
      why.object.id === null && teaching(why, dialog),
      fitsOf(why, picture),
      patchesOf(why),
    );
    content.querySelector("input")?.focus();
  } catch (failure) {
    fill(content, problem(failure.message));
  }
}

function copyOf(image) {
  const canvas = html("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").drawImage(image, 0, 0);
  return canvas;
}

function verdictOf(found, inStream) {
  const words = [found.id === null ? sentence(found.reason) : poseOf(found)];
  if (found.alike.length)
    words.push(`In this view it looks the same as ${found.alike.join(", ")}.`);
  if (found.id !== inStream.id) {
    const alone = found.id === null ? "leaves it unknown" : `gives ${found.id}`;
    words.push(
      `This frame alone ${alone}; the stream also goes by its earlier frames and options.`,
    );
    if (inStream.reason) words.push(`The stream's reason: ${inStream.reason}.`);
  }
  return html(
    "div.verdict",
    {},
    words.map((each) => html("p", {}, each)),
  );
}

function teaching({ seen, unteachable }, dialog) {
  if (unteachable)
    return html("div.writes", {}, problem(`it cannot be taught from this frame: ${unteachable}`));
  const [outline, ...holes] = seen;
  const name = html("input", { required: true, maxlength: 255, autocomplete: "off" });
  const replace = html("input", { type: "checkbox" });
  const replacing = html(
    "label.check",
    { hidden: true },
    replace,
    "Replace the shape of that name",
  );
  const [save, fault] = [html("button.primary", {}, "Teach"), html("div")];

  async function onsubmit(event) {
    event.preventDefault();
    save.disabled = true;
    try {
      const [outcome] = await enroll([{ id: name.value.trim(), outline, holes }], replace.checked);
      replacing.hidden = !outcome.id;
      if (outcome.error) throw new Error(outcome.error);
      dialog.close();
      notify(`Learned ${outcome.id}`);
    } catch (failure) {
      fill(fault, problem(failure.message));
      name.focus();
    }
    save.disabled = false;
  }

  const fields = html("div.row", {}, html("label.field", {}, "Name this shape", name), save);
  return html(
    "form.teach.writes",
    { onsubmit },
    thumbnail(seen, null),
    html("div", {}, fields, fault, replacing),
  );
}
