// The Catalog view: a page of thumbnails, by name or by likeness.

import { announce, call, events } from "../base/api.js";
import { complain, confirmed, notify, problem } from "../base/dialogs.js";
import { button, emptyState, fill, html, setText } from "../base/dom.js";
import { thumbnail } from "../base/figures.js";
import { fileButton } from "../base/files.js";
import { millimeters, percent, plural } from "../base/words.js";
import { previewFiles } from "./enroll.js";
import { sketchPad } from "./sketch.js";

export function catalogView() {
  let starts = [""]; // the token of each page, up to the one shown
  let next = "";
  let likeness = null; // a file to search with, in place of a name
  let loads = 0;

  const count = html("span.hint");
  const search = html("input", {
    type: "search",
    placeholder: "Name starts with…",
    "aria-label": "Search by name",
  });
  const pad = sketchPad((file) => turnTo([""], file));
  const sketch = button("Search by sketch", () => showPad(pad.element.hidden));
  const results = html("div.results");
  const back = button("Previous", () => turnTo(starts.slice(0, -1)));
  const forward = button("Next", () => turnTo([...starts, next]));
  const place = html("span.hint");
  const pager = html("nav.pager", { "aria-label": "Pages", hidden: true }, back, place, forward);
  const adding = () =>
    fileButton("Add shapes", previewFiles, { kind: ".primary.writes", multiple: true });
  const element = html(
    "div.catalog",
    {},
    html("div.toolbar", {}, html("h1", {}, "Catalog", count), search, sketch, adding()),
    html("div.shelves", {}, pad.element, html("div", {}, results, pager)),
  );

  function showPad(shown) {
    pad.element.hidden = !shown;
    sketch.ariaPressed = shown;
    if (!shown) pad.clear();
  }

  function turnTo(pages, file = null) {
    [starts, likeness] = [pages, file];
    return load();
  }

  async function load() {
    const mine = ++loads;
    try {
      const page = likeness
        ? { shapes: await call("POST", "similar", { name: likeness.name }, likeness), next: "" }
        : await call("GET", "shapes", { prefix: search.value, after: starts.at(-1) });
      if (mine !== loads) return;
      if (!page.shapes.length && starts.length > 1) return turnTo(starts.slice(0, -1));
      next = page.next;
      fill(results, page.shapes.length ? html("ul.tiles", {}, page.shapes.map(tile)) : nothing());
      [back.disabled, forward.disabled] = [starts.length < 2, !next];
      pager.hidden = back.disabled && forward.disabled;
      setText(place, `Page ${starts.length}`);
    } catch (failure) {
      if (mine !== loads) return;
      fill(results, problem(failure.message));
      pager.hidden = true;
    }
  }

  function nothing() {
    if (search.value && !likeness) {
      return emptyState("No such shape", html("p", {}, `No name starts with “${search.value}”.`));
    }
    const how =
      "Drop pictures, DXF or SVG files here, or click an unknown object in the Live view.";
    return emptyState("The catalog is empty", html("p.writes", {}, how), adding());
  }

  async function refresh() {
    if (!element.isConnected) return;
    load();
    const catalog = await call("GET", "catalog").catch(() => null);
    setText(count, catalog ? plural(catalog.shapes, "shape") : "");
  }

  function tile(shape) {
    const note =
      "score" in shape
        ? `${percent(shape.score)} alike`
        : shape.size_mm && millimeters(shape.size_mm);
    const onclick = () =>
      remove(shape).then((gone) => gone && search.focus({ preventScroll: true }), complain);
    return html(
      "li.tile",
      {},
      thumbnail(shape.thumbnail, shape.id),
      html("bdi.name", { title: shape.id }, shape.id),
      shape.solid && html("span.hint", {}, "3D object"),
      note && html("span.hint", {}, note),
      html(
        "button.close.writes",
        { type: "button", "aria-label": `Remove ${shape.id}`, title: "Remove", onclick },
        "×",
      ),
    );
  }

  search.oninput = () => {
    showPad(false);
    turnTo([""]);
  };
  showPad(false);
  events.addEventListener("catalog", refresh);
  events.addEventListener("online", refresh);
  return { element, enter: refresh, drop: previewFiles };
}

async function remove({ id, thumbnail: rings }) {
  const words = html(
    "p",
    {},
    html("bdi.name", {}, id),
    " will no longer be recognized. This cannot be undone.",
  );
  if (
    !(await confirmed(
      "Remove this shape?",
      html("div.removal", {}, thumbnail(rings, id), words),
      "Remove",
    ))
  ) {
    return false;
  }
  await call("DELETE", "shapes", { id });
  announce("catalog");
  notify(`Removed ${id}`);
  return true;
}
