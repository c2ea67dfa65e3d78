// The dialog that shows the outlines in dropped files, and saves those that the user keeps.

import { call, enroll } from "../base/api.js";
import { complain, notify, openDialog, problem } from "../base/dialogs.js";
import { button, fill, html, setText } from "../base/dom.js";
import { thumbnail } from "../base/figures.js";
import { millimeters, plural, sentence } from "../base/words.js";

const UNITS = ["mm", "cm", "m", "in"];

export function previewFiles(files) {
  if (document.body.matches(".read-only")) {
    return complain(new Error("this token is read-only, and cannot change the catalog"));
  }
  let drafts = [];
  let reading = 0;
  const [tiles, faults] = [html("ul.tiles"), html("div.faults")];
  const progress = html("p.hint", { role: "status" });
  const units = html(
    "select",
    { onchange: read },
    new Option("As the file says", ""),
    UNITS.map((u) => new Option(u)),
  );
  const layers = html("input", { onchange: read, placeholder: "All, or: cut, holes" });
  const options = html(
    "div.row",
    {},
    html("label.field", {}, "Units", units),
    html("label.field", {}, "Layers", layers),
  );
  const replace = html("input", { type: "checkbox" });
  const save = button("Save", store, ".primary");
  const actions = html(
    "div.actions",
    {},
    html("label.check", {}, replace, "Replace shapes of the same name"),
    button("Cancel", () => dialog.close()),
    save,
  );
  const hasDrawing = files.some(isDrawing);
  const dialog = openDialog(
    "Check the outlines",
    [progress, hasDrawing && options, faults, tiles, actions],
    { wide: true },
  );
  dialog.closed.then(() => (reading += 1));
  tiles.onchange = countKept;
  read();

  async function read() {
    const mine = ++reading;
    drafts = [];
    [tiles, faults].forEach((each) => fill(each));
    save.disabled = true;
    for (const [place, file] of files.entries()) {
      setText(progress, `Reading ${file.name} (${place + 1} of ${files.length})…`);
      const found = await call("POST", "preview", queryFor(file), file).catch(({ message }) => [
        { error: message },
      ]);
      if (mine !== reading) return;
      for (const each of found) {
        if (each.shape) drafts.push(draftOf(each));
        else faults.append(problem(`cannot use ${file.name}: ${each.error}`));
      }
      fill(
        tiles,
        drafts.map((draft) => draft.element),
      );
    }
    setText(
      progress,
      drafts.length
        ? "Nothing is saved yet. Change a name, or untick a shape to leave it out."
        : "",
    );
    countKept();
  }

  function queryFor(file) {
    if (!isDrawing(file)) return { name: file.name };
    const chosen = layers.value
      .split(",")
      .map((layer) => layer.trim())
      .filter(Boolean);
    return [
      ["name", file.name],
      ["units", units.value],
      ...chosen.map((layer) => ["layer", layer]),
    ];
  }

  function countKept() {
    const count = drafts.filter((draft) => draft.kept.checked).length;
    setText(save, count ? `Save ${plural(count, "shape")}` : "Save");
    save.disabled = !count;
  }

  async function store() {
    const kept = drafts.filter((draft) => draft.kept.checked);
    save.disabled = true;
    try {
      const outcomes = await enroll(
        kept.map(({ shape, name }) => ({ ...shape, id: name.value.trim() })),
        replace.checked,
      );
      const saved = kept.filter((draft, place) => !outcomes[place].error);
      kept.forEach((draft, place) => draft.warn(outcomes[place].error));
      saved.forEach((draft) => draft.element.remove());
      drafts = drafts.filter((draft) => !saved.includes(draft));
      if (saved.length === kept.length) dialog.close();
      else
        setText(progress, `${plural(saved.length, "shape")} saved. Those marked below were not.`);
      if (saved.length) notify(`Saved ${plural(saved.length, "shape")}`);
    } catch (failure) {
      fill(faults, problem(failure.message));
    }
    countKept();
  }
}

const isDrawing = (file) => /\.(dxf|svg)$/i.test(file.name);

function draftOf({ shape, thumbnail: rings, size_mm, status }) {
  const name = html("input", { value: shape.id, maxlength: 255, "aria-label": "Name" });
  const kept = html("input", { type: "checkbox", checked: true, "aria-label": `Keep ${shape.id}` });
  const facts = [
    shape.holes.length && plural(shape.holes.length, "hole"),
    size_mm && millimeters(size_mm),
  ];
  const warning = html("span.warning", { role: "alert" });
  const warn = (clause) => setText(warning, clause ? sentence(clause) : "");
  warn({ refused: "another shape has this name", unchanged: "already in the catalog" }[status]);
  name.oninput = () => warn(null);
  const note = html("span.hint", {}, facts.filter(Boolean).join(" · "));
  return {
    shape,
    name,
    kept,
    warn,
    element: html("li.tile", {}, thumbnail(rings, shape.id), name, note, warning, kept),
  };
}
