// The Templates view: a stage that separates deformable objects, with their counts and measures.

import { call, events } from "../base/api.js";
import { complain, problem } from "../base/dialogs.js";
import { button, emptyState, fill, html, throttled } from "../base/dom.js";
import { histogram } from "../base/figures.js";
import { download, stemOf } from "../base/files.js";
import { Stage } from "../frames/stage.js";
import { findSimilar, storePopulation } from "./populations.js";

const MEASURES = { area: "Area, px²", length: "Length, px", width: "Width, px" };

export function templatesView() {
  const chosen = html("select", { onchange: () => stage.restart() });
  const summary = html("div.census");
  // The frame is taken at the click, since a camera goes on.
  const withPicture = (act) => () =>
    act({ template: chosen.value, source: stage.source.name, bytes: stage.frame.bytes });
  const actions = html(
    "div.stack",
    {},
    button("Download CSV", withPicture(saveSpreadsheet), ".primary"),
    button("Find similar pictures", withPicture(findSimilar)),
    button("Store for comparison", withPicture(storePopulation), ".writes"),
  );
  const show = throttled(250, (census) => {
    actions.hidden = !census?.final || !census.objects.length;
    fill(summary, summaryOf(census));
  });
  const stage = new Stage(
    {
      title: "Count and measure",
      hint: "Use the camera, or drop a picture or a video here. Objects that touch are separated.",
      options: () => ({ template: chosen.value }),
      result: show,
      reset: () => show(null),
    },
    html("label.inline", {}, "Template", chosen),
  );
  const heading = html("header", {}, html("h2", {}, "Census"));
  const panel = html("aside.panel", { "aria-label": "Census" }, heading, summary, actions);
  const split = html("div.split", {}, stage.element, panel);
  const element = html("div");

  async function refresh() {
    if (!element.isConnected) return;
    try {
      const names = (await call("GET", "templates")).map((entry) => entry.name);
      const before = chosen.value;
      fill(
        chosen,
        names.map((name) => new Option(name, name, false, name === before)),
      );
      if (!names.includes(before)) stage.stop();
      if (!names.length || !split.isConnected) fill(element, names.length ? split : noTemplates());
    } catch (failure) {
      if (!split.isConnected) fill(element, problem(failure.message));
    }
  }

  events.addEventListener("online", refresh);
  addEventListener("focus", refresh); // templates are learned in another window
  return {
    element,
    enter() {
      stage.setHidden(false);
      refresh();
    },
    leave: () => stage.setHidden(true),
    drop: (files) => split.isConnected && stage.open(files),
  };
}

function noTemplates() {
  return emptyState(
    "No templates yet",
    html(
      "p",
      {},
      "A template separates, counts and measures things that bend and touch, such as cells or leaves. Learn one from a dozen pictures with their masks:",
    ),
    html(
      "code",
      {},
      "shapestream learn cells --images train/images --masks train/masks --server HOST:PORT",
    ),
  );
}

function summaryOf(census) {
  if (!census?.final) {
    return html(
      "p.hint.placeholder",
      {},
      census ? "Counting…" : "The count and the histograms appear here.",
    );
  }
  const whole = census.objects.filter((each) => !each.on_border);
  const cut = census.objects.length - whole.length;
  const tally = (count, label) => html("p", {}, html("b", {}, count.toLocaleString("en")), label);
  const plots = [
    ...Object.entries(MEASURES).map(([name, title]) => [title, (each) => each[name]]),
    ["Stretch", (each) => each.parameters.stretch],
  ];
  return [
    html(
      "div.tallies",
      {},
      tally(census.objects.length, "objects"),
      tally(whole.length, "whole"),
      tally(cut, "cut by the edge"),
    ),
    whole.length > 0 &&
      html(
        "div.histograms",
        {},
        plots.map(([title, of]) => histogram(title, whole.map(of))),
      ),
  ];
}

function saveSpreadsheet({ template, source, bytes }) {
  call("POST", "spreadsheet", { template, source }, bytes).then(
    (csv) => download(`${stemOf(source)}.csv`, csv),
    complain,
  );
}
