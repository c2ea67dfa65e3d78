// Frame rate, latency and drops.

import { html, setText, throttled } from "../base/dom.js";

const WINDOW = 2000; // ms

export class Meter {
  #recent = [];
  #dropped = 0;
  #values = { fps: html("b"), latency: html("b"), dropped: html("b") };
  element = html(
    "div.meter",
    {},
    Object.entries(this.#values).map(([name, value]) => html("span", {}, value, ` ${name}`)),
  );

  reset(moving) {
    this.#recent = [];
    this.#dropped = 0;
    for (const value of Object.values(this.#values)) value.parentNode.hidden = true;
    this.moving = moving;
  }

  drop(count) {
    this.#dropped += count;
  }

  /** Call it once a frame is drawn. Another client's frame has no known time of capture. */
  count(captured) {
    const now = performance.now();
    const kept = this.#recent.filter(
      (each, place, all) => now - each.now < WINDOW || !all[place + 1],
    );
    this.#recent = [...(this.moving ? kept : []), { now, latency: now - captured }];
    // For the browser's profiler and the benchmark, which observe it; nothing is kept.
    performance.measure("capture to overlay", { start: captured ?? now, end: now });
    performance.clearMeasures();
    this.#show();
  }

  #show = throttled(250, () => {
    const recent = this.#recent;
    if (!recent.length) return;
    const fps = (1000 * (recent.length - 1)) / (recent.at(-1).now - recent[0].now);
    const latency = recent.map((each) => each.latency).sort((a, b) => a - b)[recent.length >> 1];
    this.#set("fps", fps >= 0, fps.toFixed(fps < 10 ? 1 : 0));
    this.#set("latency", latency >= 0, `${Math.round(latency)} ms`);
    this.#set("dropped", this.moving, this.#dropped.toLocaleString("en"));
  });

  #set(name, known, text) {
    this.#values[name].parentNode.hidden = !known;
    setText(this.#values[name], text);
  }
}
