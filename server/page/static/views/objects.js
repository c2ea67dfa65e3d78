// The objects of the current frame, each with its candidates' bars, and the totals counted.

import { fill, html, setText, throttled } from "../base/dom.js";
import { colorOf, percent, plural, poseOf, sentence } from "../base/words.js";

const BARS = 3;
const MOST_CARDS = 40;
const LINGER = 3000; // ms

export class ObjectList {
  #cards = new Map();
  #counted = new Map();
  #objects = [];
  #frame = null;
  #searching = false;
  #summary = html("span.hint");
  #list = html("div.cards");
  #hint = html("p.hint.placeholder");
  #totals = html("div.totals");
  element = html(
    "aside.panel",
    { "aria-label": "Objects" },
    html("header", {}, html("h2", {}, "Objects"), this.#summary),
    this.#hint,
    this.#list,
    this.#totals,
  );

  /** `actions` has `choose(frame, object)` and `point(test)`. */
  constructor(actions) {
    // A card is redrawn only now and then, and its own frame's bitmap may be gone by now.
    const choose = (isIt, object) => actions.choose(this.#frame, this.#objects.find(isIt) ?? object);
    this.actions = { ...actions, choose };
  }

  reset() {
    this.#counted.clear();
    this.#objects = [];
    this.#frame = null;
    this.#draw();
  }

  take(result, frame) {
    const isCensus = "size" in result;
    if (result.final) {
      this.#objects = isCensus ? [] : result.objects;
      for (const { id } of this.#objects.filter((each) => each.counted)) {
        this.#counted.set(id, (this.#counted.get(id) ?? 0) + 1);
      }
    } else if (this.#objects.some((each) => each.outline)) {
      this.#objects = this.#objects.map((each) => withRanking(each, result.objects));
    } else {
      this.#objects = result.objects;
    }
    this.#frame = frame;
    this.#searching = !result.final;
    this.#draw();
  }

  #draw = throttled(100, () => {
    const objects = this.#objects.toSorted((a, b) => a.track - b.track).slice(0, MOST_CARDS);
    const cards = new Map(
      objects.map((object, place) => {
        const key = object.track ?? `place ${place}`;
        const card = this.#cards.get(key) ?? new Card(this.actions);
        return [key, card.show(object)];
      }),
    );
    // Cards that stay are not moved, or they would lose the focus.
    for (const [key, card] of this.#cards) if (!cards.has(key)) card.element.remove();
    [...cards.values()].forEach(({ element }, place) => {
      if (!element.parentNode) this.#list.insertBefore(element, this.#list.children[place]);
    });
    this.#cards = cards;

    const named = this.#objects.filter((each) => each.id !== null).length;
    setText(this.#summary, objects.length ? `${named} of ${this.#objects.length} named` : "");
    this.#hint.hidden = objects.length > 0;
    setText(this.#hint, this.#emptyWords());
    this.#drawTotals();
  });

  #emptyWords() {
    if (!this.#frame)
      return "Whatever is found is listed here, with its pose and its closest shapes.";
    if (this.#searching) return "Searching…";
    return "No object stands out. A plain background that contrasts with the parts works best.";
  }

  #drawTotals() {
    const total = [...this.#counted.values()].reduce((sum, count) => sum + count, 0);
    if (this.#totals.dataset.total === String(total)) return;
    this.#totals.dataset.total = total;
    const chips = [...this.#counted].map(([id, count]) =>
      html("span.chip", { "--color": colorOf(id) }, html("bdi", {}, id), html("b", {}, count)),
    );
    const heading = html("h3", {}, `${plural(total, "part")} counted`);
    fill(this.#totals, heading, html("div.chips", {}, chips)).hidden = !total;
  }
}

/** An unknown takes the candidates of the provisional ranking that is at its place. */
function withRanking(object, rankings) {
  if (object.id !== null) return object;
  const gap = ({ center }) =>
    Math.hypot(center[0] - object.center[0], center[1] - object.center[1]);
  const ranking = rankings.find((each) => gap(each) < 30);
  return ranking?.candidates.length ? { ...object, candidates: ranking.candidates } : object;
}

class Card {
  #fullest = { id: null, candidates: [], at: 0 };
  #name = html("bdi.name");
  #track = html("span.track");
  #action = html("span.action");
  #note = html("span.note");
  #bars = Array.from({ length: BARS }, () =>
    html("span.candidate", {}, html("bdi"), html("span.gauge", {}, html("i")), html("span.score")),
  );

  constructor({ choose, point }) {
    const isMine = (each) =>
      each.track == null ? each === this.object : each.track === this.object.track;
    const [light, dim] = [() => point(isMine), () => point(null)];
    this.element = html(
      "button.card",
      {
        type: "button",
        onclick: () => this.object.outline && choose(isMine, this.object),
        onpointerenter: light,
        onfocus: light,
        onpointerleave: dim,
        onblur: dim,
      },
      html("span.title", {}, this.#name, this.#track, this.#action),
      this.#note,
      this.#bars,
    );
  }

  show(object) {
    this.object = object;
    const [settled, unknown] = [Boolean(object.outline), object.id === null];
    const teachable = unknown && !document.body.matches(".read-only");
    this.element.style.setProperty("--color", colorOf(object.id));
    this.element.classList.toggle("unknown", unknown);
    setText(this.#name, object.id ?? (settled ? "Unknown" : "Searching…"));
    setText(this.#track, object.track == null ? "" : `#${object.track}`);
    setText(this.#action, settled ? (teachable ? "Name it" : "Why?") : "");
    setText(this.#note, !settled ? "" : unknown ? sentence(object.reason ?? "") : poseOf(object));
    const candidates = this.#steadied(object);
    this.#bars.forEach((bar, place) => {
      const candidate = candidates[place];
      bar.hidden = !candidate;
      if (!candidate) return;
      bar.style.setProperty("--share", candidate.score.toFixed(2));
      setText(bar.firstChild, candidate.id);
      setText(bar.lastChild, percent(candidate.score));
    });
    return this;
  }

  /** A track is searched in full only now and then. Its rivals stay, or the list would jump. */
  #steadied({ id, track, candidates }) {
    const [last, at] = [this.#fullest, performance.now()];
    const isFresh = track != null && id === last.id && at - last.at < LINGER;
    if (!isFresh || candidates.length >= last.candidates.length)
      this.#fullest = { id, candidates, at };
    const absent = this.#fullest.candidates.filter((old) =>
      candidates.every((each) => each.id !== old.id),
    );
    return [...candidates, ...absent];
  }
}
