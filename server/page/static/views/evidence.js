// The figures of an explanation: catalog outlines over the seen one, and the patches' votes.

import { html, svg } from "../base/dom.js";
import { boundsOf, frameAround, lineOf, pathOf } from "../base/figures.js";
import { colorOf, figure, percent, plural } from "../base/words.js";

const ASPECT = 3 / 2;
const WIDTH = 840; // canvas pixels
const MOST_PATCHES = 16;
const MOST_VOTED = 4;
// From no gap to the largest. Lightness changes along with hue, for those who see few hues.
const RAMP = ["#38d0ff", "#7be8b0", "#ffe45c", "#ff9440", "#ff3d6e"];

export function fitsOf({ fits, seen, object }, picture) {
  if (!fits.length) return null;
  const { left, top, right, bottom } = boundsOf(object.outline);
  const most = Math.max(2, Math.round(0.02 * Math.max(right - left, bottom - top)));
  const box = frameAround([object.outline, ...fits.map((fit) => fit.rings[0])].flat(), ASPECT);
  const titles = [object.id === null ? "Closest" : "Match", "Runner-up"];
  const figures = fits.map((fit, place) =>
    html(
      "figure.fit",
      {},
      drawn(fit, seen, picture, box, most),
      html(
        "figcaption",
        {},
        html(
          "span.title",
          {},
          html("span.tag", {}, titles[place]),
          html("bdi.name", {}, fit.id),
          html("b", {}, percent(fit.score)),
        ),
        html(
          "span.hint",
          {},
          `${percent(fit.visible)} of its outline lies on an edge, ${figure(+fit.error.toFixed(2))} px off on average`,
        ),
      ),
    ),
  );
  const alone = html("p.hint.placeholder", {}, "No runner-up: no other shape fits any part of it.");
  const ramp = html("i.ramp", { "--ramp": RAMP.join() });
  return html(
    "section",
    {},
    html(
      "header",
      {},
      html("h3", {}, "Catalog outline over the seen one"),
      html("span.legend", {}, "0", ramp, `${most} px or more`),
    ),
    html("div.fits", {}, figures, fits.length < 2 && alone),
  );
}

function drawn(fit, seen, picture, [left, top, width], most) {
  const label = `The outline of ${fit.id} over the picture`;
  const canvas = html("canvas", {
    width: WIDTH,
    height: WIDTH / ASPECT,
    role: "img",
    "aria-label": label,
  });
  const [context, scale] = [canvas.getContext("2d"), WIDTH / width];
  context.setTransform(scale, 0, 0, scale, -left * scale, -top * scale);
  context.globalAlpha = 0.4;
  context.drawImage(picture, -0.5, -0.5);
  Object.assign(context, {
    globalAlpha: 1,
    lineCap: "round",
    strokeStyle: "#fff",
    lineWidth: 1.5 / scale,
  });
  context.stroke(new Path2D(pathOf(seen)));
  context.lineWidth = 5 / scale;
  for (const ring of fit.rings) {
    ring.forEach((point, place) => {
      context.strokeStyle =
        RAMP[Math.min(Math.floor(((RAMP.length - 1) * point[2]) / most), RAMP.length - 1)];
      context.stroke(new Path2D(lineOf([ring.at(place - 1), point])));
    });
  }
  return canvas;
}

export function patchesOf({ patches, seen, object }) {
  if (!patches.length) return null;
  const groups = [...Map.groupBy(patches, (patch) => patch.vote)].sort(
    (a, b) => b[1].length - a[1].length,
  );
  const voted = groups.slice(0, MOST_VOTED);
  const chips = voted.map(([id, group]) =>
    html("span.chip", { "--color": colorOf(id) }, html("bdi", {}, id), html("b", {}, group.length)),
  );
  const others = groups.length - voted.length;
  // Each shape gets figures in proportion to its votes, and at least one.
  const shown = voted.flatMap(([, group]) =>
    group.slice(0, Math.max(1, Math.round((MOST_PATCHES * group.length) / patches.length))),
  );
  const [viewBox, outline] = [frameAround(object.outline).join(" "), pathOf(seen)];
  const figures = shown
    .slice(0, MOST_PATCHES)
    .map(({ points, vote }) =>
      html(
        "figure.patch",
        { "--color": colorOf(vote) },
        svg(
          "svg",
          { viewBox },
          svg("path", { d: outline }),
          svg("path", { class: "stretch", d: lineOf(points) }),
        ),
        html("figcaption", { title: vote }, vote),
      ),
    );
  return html(
    "section",
    {},
    html(
      "header",
      {},
      html("h3", {}, `How ${patches.length} patches of the outline voted`),
      html(
        "span.chips",
        {},
        chips,
        others > 0 && html("span.hint", {}, `and ${plural(others, "other shape")}`),
      ),
    ),
    html("div.patches", {}, figures),
    html(
      "p.hint",
      {},
      "Votes only propose shapes, and every patch must vote for one. The fit decides.",
    ),
  );
}
