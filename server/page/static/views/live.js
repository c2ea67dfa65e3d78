// The Live view: a stage that recognizes, and the list of what it has found.

import { events } from "../base/api.js";
import { fill, html } from "../base/dom.js";
import { Stage } from "../frames/stage.js";
import { previewFiles } from "./enroll.js";
import { ObjectList } from "./objects.js";
import { explain } from "./why.js";

export function liveView() {
  const streams = html("select", { "aria-label": "Watch another client's stream", hidden: true });
  const list = new ObjectList({
    choose: explain,
    point: (test) => stage.overlay.point(test),
  });
  const stage = new Stage(
    {
      title: "Show it a part",
      hint: "Use the camera, or drop a picture or a video here. Then click an object to name it.",
      options: (source) => ({ track: source.moving }),
      result: (result) => list.take(result, stage.frame),
      reset: () => list.reset(),
    },
    streams,
  );
  let following = false; // whether to watch whichever stream begins next

  const canvas = stage.overlay.element;
  canvas.onclick = (event) => {
    const object = stage.overlay.objectAt(event);
    if (object) explain(stage.frame, object);
  };
  canvas.onpointermove = (event) => {
    canvas.classList.toggle("pointing", Boolean(stage.overlay.objectAt(event)));
  };
  streams.onchange = () => streams.value && stage.watch(Number(streams.value));

  events.addEventListener("catalog", () => stage.repeat());
  events.addEventListener("status", ({ detail }) => {
    const numbers = detail.streams.map((stream) => stream.number);
    const watched = stage.source?.number;
    if (stage.source && !watched) following = false;
    if (following && numbers.length && !numbers.includes(watched)) stage.watch(numbers.at(-1));
    // Rebuilding the list would close it under the user's hand.
    if (streams.dataset.numbers !== `${numbers} ${watched}`) {
      streams.dataset.numbers = `${numbers} ${watched}`;
      const options = numbers.map((n) => new Option(`Stream ${n}`, n, false, n === watched));
      fill(streams, new Option("Watch a stream…", ""), options).hidden = !numbers.length;
    }
  });
  stage.element.addEventListener("click", () => (following = false));

  return {
    element: html("div.split", {}, stage.element, list.element),
    enter(detail) {
      following = detail === "watch";
      stage.setHidden(false);
    },
    leave: () => stage.setHidden(true),
    drop(files) {
      const areDrawings = files.every((file) => /\.(dxf|svg)$/i.test(file.name));
      return areDrawings ? previewFiles(files) : stage.open(files);
    },
  };
}
