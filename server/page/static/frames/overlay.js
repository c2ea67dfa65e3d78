// Draws a frame with its objects' outlines, names, poses and tracks.

import { boundsOf, frameAround } from "../base/figures.js";
import { html } from "../base/dom.js";
import { colorOf } from "../base/words.js";

const TRAIL = 24; // frames
const LONGEST_LABEL = 28;
const INK = "#0b0e14";
const FONT = getComputedStyle(document.body).fontFamily;

/** A line's ends, and the points between them without which it would stray by `tolerance`. */
function bends(line, tolerance, first = 0, last = line.length - 1, kept = line.slice(0, 1)) {
  if (last <= first) return kept;
  const [[x, y], [toX, toY]] = [line[first], line[last]];
  const length = Math.hypot(toX - x, toY - y);
  let [farthest, most] = [first, tolerance];
  for (let i = first + 1; i < last; i++) {
    const [dx, dy] = [line[i][0] - x, line[i][1] - y];
    const off = length ? Math.abs(dx * (toY - y) - dy * (toX - x)) / length : Math.hypot(dx, dy);
    if (off > most) [farthest, most] = [i, off];
  }
  if (farthest === first) kept.push(line[last]);
  else bends(line, tolerance, farthest, last, bends(line, tolerance, first, farthest, kept));
  return kept;
}

export class Overlay {
  element = html("canvas", {
    role: "img",
    "aria-label": "The frame, with the objects found in it",
  });
  #context = this.element.getContext("2d", { alpha: false });
  #trails = new Map();
  #frame = null;
  #objects = [];
  #pointed = null;
  #size = { width: 0, height: 0 };
  #view = { scale: 1, x: 0, y: 0 }; // frame pixels to CSS pixels

  constructor() {
    new ResizeObserver(([{ contentRect }]) => {
      this.#size = contentRect;
      this.element.width = Math.round(contentRect.width * devicePixelRatio);
      this.element.height = Math.round(contentRect.height * devicePixelRatio);
      this.#draw();
    }).observe(this.element);
  }

  reset() {
    this.#trails.clear();
  }

  show(frame, objects) {
    const trail = (each) => [...(this.#trails.get(each.track) ?? []).slice(-TRAIL), each.center];
    const tracked = objects.filter((each) => each.track != null && each.id != null);
    this.#trails = new Map(tracked.map((each) => [each.track, trail(each)]));
    this.#frame = frame;
    this.#objects = objects.filter((each) => each.outline?.length);
    this.#draw();
  }

  /** Lights up the object for which `test` holds; null for none. */
  point(test) {
    this.#pointed = test;
    this.#draw();
  }

  /** The smallest object that a mouse event is within the box of, outlines that hold it first. */
  objectAt({ offsetX, offsetY }) {
    const near = this.#objects.flatMap((object) => {
      const { left, top, right, bottom } = this.#boxOf(object);
      if (offsetX < left - 8 || offsetX > right + 8 || offsetY < top - 30 || offsetY > bottom + 8)
        return [];
      const at = [offsetX * devicePixelRatio, offsetY * devicePixelRatio];
      const inside = this.#context.isPointInPath(this.#path([object.outline]), ...at);
      return [{ object, inside, area: (right - left) * (bottom - top) }];
    });
    return near.sort((a, b) => b.inside - a.inside || a.area - b.area)[0]?.object;
  }

  // A pixel's center is at whole coordinates, and half a pixel into it on a canvas.
  #onScreen([x, y]) {
    const view = this.#view;
    return [view.x + (x + 0.5) * view.scale, view.y + (y + 0.5) * view.scale];
  }

  #boxOf({ outline }) {
    const { left, top, right, bottom } = boundsOf(outline);
    return boundsOf([this.#onScreen([left, top]), this.#onScreen([right, bottom])]);
  }

  #path(rings, closed = true) {
    const path = new Path2D();
    for (const ring of rings) {
      for (const [place, point] of bends(ring, 0.25 / this.#view.scale).entries()) {
        path[place ? "lineTo" : "moveTo"](...this.#onScreen(point));
      }
      if (closed) path.closePath();
    }
    return path;
  }

  #draw() {
    const [context, image, { width, height }] = [this.#context, this.#frame?.image, this.#size];
    if (!width || image?.width === 0) return; // hidden, or the bitmap was released
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    const [left, top, across, down] = image
      ? [0, 0, image.width, image.height]
      : frameAround(
          this.#objects.flatMap((each) => each.outline),
          width / height,
          0.2,
        );
    const scale = Math.min(width / across, height / down);
    const [x, y] = [(width - across * scale) / 2, (height - down * scale) / 2];
    this.#view = { scale, x: x - left * scale, y: y - top * scale };
    context.fillStyle = "#07090d";
    if (image) {
      // Without a GPU, each pixel that is painted twice and each round join cost frames.
      const [barWidth, barHeight] = x > y ? [x + 1, height] : [width, y + 1];
      context.fillRect(0, 0, barWidth, barHeight);
      context.fillRect(width, height, -barWidth, -barHeight);
      context.drawImage(image, x, y, across * scale, down * scale);
    } else context.fillRect(0, 0, width, height);
    context.lineJoin = "bevel";
    context.lineCap = "round";
    context.font = `600 ${width < 520 ? 10 : 13}px ${FONT}`;
    context.textBaseline = "middle";
    for (const object of this.#objects) this.#outline(object);
    const labelled = this.#objects.filter((object) => !object.template);
    const taken = labelled.map((object) => this.#boxOf(object));
    labelled.forEach((object, place) => this.#label(object, taken[place], taken));
  }

  #outline(object) {
    const context = this.#context;
    const [lit, unknown] = [this.#pointed?.(object), object.id === null];
    const path = this.#path([object.outline, ...(object.holes ?? [])]);
    context.fillStyle = context.strokeStyle = object.template
      ? `oklch(0.62 0.19 ${(object.label * 137.5) % 360})`
      : colorOf(object.id);
    context.globalAlpha = lit ? 0.6 : unknown ? 0.1 : object.template ? 0.16 : 0.38;
    context.fill(path, "evenodd");
    if (this.#trails.has(object.track)) {
      context.globalAlpha = 0.45;
      context.lineWidth = 2;
      context.stroke(this.#path([this.#trails.get(object.track)], false));
    }
    context.globalAlpha = 1;
    context.lineWidth = (lit ? 3 : 2) * (this.#size.width < 520 ? 0.7 : 1);
    context.setLineDash(unknown || object.on_border ? [5, 5] : []);
    context.stroke(path);
    context.setLineDash([]);
    if (object.matrix) this.#axis(object);
  }

  /** A line from the center along what was the x axis when the shape was enrolled. */
  #axis({ center, matrix, symmetry }) {
    const context = this.#context;
    const [x, y] = this.#onScreen(center);
    const [turn, length] = [Math.atan2(matrix[1][0], matrix[0][0]), this.#size.width / 45];
    const mark = new Path2D();
    mark.arc(x, y, 1.5, 0, 2 * Math.PI);
    mark.moveTo(x, y);
    if (symmetry !== 0) mark.lineTo(x + length * Math.cos(turn), y + length * Math.sin(turn));
    for (const [color, lineWidth] of [
      [INK, 4],
      ["#fff", 1.5],
    ]) {
      Object.assign(context, { strokeStyle: color, lineWidth }).stroke(mark);
    }
  }

  /** Above its object, or below if that covers less of the other objects and labels. */
  #label(object, { left, top, right, bottom }, taken) {
    const context = this.#context;
    const letters = [...(object.id ?? "unknown")];
    const name =
      letters.slice(0, LONGEST_LABEL).join("") + (letters.length > LONGEST_LABEL ? "…" : "");
    const text = object.track == null ? name : `${name}  #${object.track}`;
    const height = this.#size.width < 520 ? 15 : 22;
    const width = context.measureText(text).width + 0.7 * height;
    const within = (value, most) => Math.max(2, Math.min(value, most - 2));
    const x = within((left + right - width) / 2, this.#size.width - width);
    const places = [top - height - 5, bottom + 5].map((y) => within(y, this.#size.height - height));
    const shared = (low, high, from, to) => Math.max(Math.min(high, to) - Math.max(low, from), 0);
    const covered = (y) =>
      taken.reduce(
        (sum, o) =>
          sum + shared(x, x + width, o.left, o.right) * shared(y, y + height, o.top, o.bottom),
        0,
      );
    const y = places[Number(covered(places[1]) < covered(places[0]))];
    taken.push({ left: x, top: y, right: x + width, bottom: y + height });
    context.fillStyle = colorOf(object.id);
    context.beginPath();
    context.roundRect(x, y, width, height, height / 4);
    context.fill();
    context.fillStyle = INK;
    context.fillText(text, x + 0.35 * height, y + height / 2 + 0.5);
  }
}
