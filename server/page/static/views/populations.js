// Storing a picture's population, and finding the stored pictures that are most like one.

import { call } from "../base/api.js";
import { notify, openDialog, problem } from "../base/dialogs.js";
import { emptyState, fill, html } from "../base/dom.js";
import { columns } from "../base/figures.js";
import { stemOf } from "../base/files.js";
import { plural } from "../base/words.js";

export function storePopulation({ template, source, bytes }) {
  const name = html("input", {
    value: stemOf(source),
    required: true,
    autofocus: true,
    maxlength: 255,
  });
  const [save, fault] = [html("button.primary", {}, "Store"), html("div")];

  async function onsubmit(event) {
    event.preventDefault();
    save.disabled = true;
    try {
      const stored = await call(
        "POST",
        "populations",
        { template, name: name.value.trim() },
        bytes,
      );
      dialog.close();
      notify(`Stored ${stored.name}, with ${plural(stored.objects, "whole object")}`);
    } catch (failure) {
      fill(fault, problem(failure.message.replace(/,? or [^,;]*--replace/, "")));
    }
    save.disabled = false;
  }

  const form = html("form.row", { onsubmit }, html("label.field", {}, "Name", name), save);
  const hint = html(
    "p.hint",
    {},
    "Its objects' measures are kept, so that later pictures can be compared with it.",
  );
  const dialog = openDialog("Store this picture", [hint, form, fault]);
}

export async function findSimilar({ template, bytes }) {
  const content = html("div", {}, html("p.hint", {}, "Comparing…"));
  openDialog("Pictures with similar populations", content, { wide: true });
  try {
    const { query, matches, parameters } = await call(
      "POST",
      "populations/search",
      { template },
      bytes,
    );
    const how = "Open other pictures, and choose “Store for comparison” on each.";
    const legend =
      "Most alike first. Bars are the stored picture's histograms, and the line is this picture's.";
    fill(
      content,
      matches.length
        ? [
            html("p.hint", {}, legend),
            html(
              "ol.populations",
              {},
              matches.map((each) => rowOf(each, query, parameters)),
            ),
          ]
        : emptyState("No pictures are stored yet", html("p", {}, how)),
    );
  } catch (failure) {
    fill(content, problem(failure.message));
  }
}

function rowOf({ name, objects, distance, histograms, thumbnail }, query, parameters) {
  const plots = parameters.map((parameter, row) =>
    html(
      "figure.histogram",
      {},
      columns(histograms[row], query.histograms[row]),
      html("div.axis", {}, parameter),
    ),
  );
  const facts = `distance ${distance.toFixed(2)} · ${plural(objects, "object")}`;
  return html(
    "li",
    {},
    html("img", { src: `data:image/jpeg;base64,${thumbnail}`, alt: "" }),
    html("div.about", {}, html("bdi.name", {}, name), html("span.hint", {}, facts)),
    html("div.plots", {}, plots),
  );
}
