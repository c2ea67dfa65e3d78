// Outlines, bars and histograms, as SVG and HTML.

import { html, svg } from "./dom.js";
import { colorOf, figure } from "./words.js";

export const lineOf = (points) => `M${points.map(([x, y]) => `${x},${y}`).join("L")}`;
export const pathOf = (rings) => rings.map((ring) => `${lineOf(ring)}Z`).join("");

export function boundsOf(points) {
  const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (const [x, y] of points) {
    box.left = Math.min(box.left, x);
    box.right = Math.max(box.right, x);
    box.top = Math.min(box.top, y);
    box.bottom = Math.max(box.bottom, y);
  }
  return box;
}

/** The x, y, width and height of a box of this aspect around some points, with a margin. */
export function frameAround(points, aspect = 1, margin = 0.08) {
  const { left, top, right, bottom } = boundsOf(points);
  const height = Math.max((right - left) / aspect, bottom - top, 1e-6) * (1 + 2 * margin);
  return [
    (left + right - height * aspect) / 2,
    (top + bottom - height) / 2,
    height * aspect,
    height,
  ];
}

export function thumbnail(rings, name) {
  return svg(
    "svg",
    { class: "thumbnail", viewBox: frameAround(rings[0]).join(" "), "--color": colorOf(name) },
    svg("path", { d: pathOf(rings) }),
  );
}

/** Counts in equal bins, with the range and the median beneath. */
export function histogram(title, values, bins = 14) {
  const sorted = values.toSorted((a, b) => a - b);
  const [low, high] = [sorted[0], sorted.at(-1)];
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  const counts = Array(bins).fill(0);
  for (const value of values) {
    const share = high > low ? (value - low) / (high - low) : 0.5;
    counts[Math.min(Math.floor(share * bins), bins - 1)] += 1;
  }
  return html(
    "figure.histogram",
    {},
    html("figcaption", {}, title, html("span", {}, `median ${figure(median)}`)),
    columns(counts),
    html("div.axis", {}, html("span", {}, figure(low)), html("span", {}, figure(high))),
  );
}

/** Bars for `heights`, and a line over them for `others`. */
export function columns(heights, others = []) {
  const most = Math.max(...heights, ...others);
  const top = (height) => 1 - (0.96 * height) / most;
  const steps = others.flatMap((height, x) => [
    [x, top(height)],
    [x + 1, top(height)],
  ]);
  return svg(
    "svg",
    { class: "columns", viewBox: `0 0 ${heights.length} 1`, preserveAspectRatio: "none" },
    heights.map((h, x) => svg("rect", { x: x + 0.07, width: 0.86, y: top(h), height: 1 - top(h) })),
    others.length > 0 && svg("path", { d: lineOf(steps) }),
  );
}
