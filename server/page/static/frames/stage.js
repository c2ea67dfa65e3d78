// The picture area of a view: choosing a source, streaming it, and showing what comes back.

import { events } from "../base/api.js";
import { button, emptyState, fill, html, setText } from "../base/dom.js";
import { fileButton } from "../base/files.js";
import { sentence } from "../base/words.js";
import { Feed } from "./feed.js";
import { Meter } from "./meter.js";
import { Overlay } from "./overlay.js";
import { openCamera, openFile } from "./sources.js";
import { Watch } from "./watch.js";

export class Stage {
  overlay = new Overlay();
  source = null;
  /** The frame that is shown. */
  frame = null;
  #feed = null;
  #paused = false;
  #choices = 0;
  #meter = new Meter();
  #name = html("span.source");
  #message = html("p.message", { role: "status", hidden: true });
  #cameras = html("select", { "aria-label": "Camera", hidden: true });
  #pause = button("Pause", () => this.#setPaused(!this.#paused));
  #bar = html(
    "div.bar",
    {},
    this.#name,
    this.#meter.element,
    this.#pause,
    button("Stop", () => this.stop()),
  );
  #screen = html("div.screen");

  /** `view` has `options(source)` for the stream, `result(result)`, `reset()`, and its words. */
  constructor(view, ...tools) {
    this.view = view;
    const choices = (kind) => [
      button("Use camera", () => this.#useCamera(), kind),
      fileButton("Open picture or video", (files) => this.open(files)),
    ];
    this.invitation = emptyState(
      view.title,
      html("p", {}, view.hint),
      html("div.actions", {}, choices(".primary")),
    );
    this.#cameras.onchange = () => this.#useCamera(this.#cameras.value);
    this.sources = html("div.sources", {}, choices(""), this.#cameras);
    fill(this.#screen, this.overlay.element, this.invitation, this.#message);
    const toolbar = html("div.toolbar", {}, this.sources, tools);
    this.element = html("section.stage", {}, toolbar, this.#screen, this.#bar);
    events.addEventListener("online", () => this.repeat());
    this.stop();
  }

  open([file]) {
    return this.#begin(() => openFile(file));
  }

  watch(number) {
    return this.#begin(() => new Watch(number, this.#listener));
  }

  /** Streams the source anew, with the view's options as they are now. */
  restart() {
    this.#feed?.close();
    if (!this.source || this.source instanceof Watch) return;
    this.#feed = new Feed(this.source, this.view.options(this.source), this.#listener);
    if (!this.source.moving) this.#listener.result(this.source.frame, { objects: [] });
  }

  repeat() {
    this.#feed?.repeat();
  }

  /** While its view is hidden, a stage sends nothing. */
  setHidden(hidden) {
    this.source?.[hidden || this.#paused ? "pause" : "play"]();
  }

  stop() {
    this.#choices += 1;
    this.#feed?.close();
    this.source?.close();
    this.source = this.#feed = this.frame = null;
    this.overlay.reset();
    this.overlay.show(null, []);
    this.view.reset();
    this.#say(null);
    this.#screen.style.removeProperty("--aspect");
    this.invitation.hidden = false;
    this.sources.hidden = this.#bar.hidden = this.#cameras.hidden = true;
  }

  async #useCamera(deviceId) {
    await this.#begin(() => openCamera(deviceId));
    if (!this.source?.deviceId) return;
    const devices = await navigator.mediaDevices.enumerateDevices();
    const cameras = devices.filter((device) => device.kind === "videoinput");
    fill(
      this.#cameras,
      cameras.map((each) => new Option(each.label, each.deviceId)),
    );
    Object.assign(this.#cameras, { value: this.source?.deviceId, hidden: cameras.length < 2 });
  }

  async #begin(open) {
    const hadFocus = this.element.contains(document.activeElement);
    this.stop();
    const choice = this.#choices;
    this.#say("Opening…", "calm");
    try {
      const source = await open();
      if (choice !== this.#choices) return source.close();
      this.source = source;
    } catch (failure) {
      if (choice === this.#choices) this.#say(sentence(failure.message));
      return;
    }
    const { source } = this;
    source.onfault = this.#listener.failed;
    source.onend = () => {
      if (source instanceof Watch) this.#pause.hidden = true;
      else this.#setPaused(true);
      this.#say(`${source.name} has ended.`, "calm");
    };
    this.invitation.hidden = true;
    this.sources.hidden = this.#bar.hidden = false;
    this.#pause.hidden = !source.moving;
    setText(this.#name, source.name);
    this.#setPaused(false);
    this.restart();
    if (!this.element.isConnected) source.pause();
    if (hadFocus) this.#bar.querySelector("button:not([hidden])").focus({ preventScroll: true });
  }

  #setPaused(paused) {
    this.#paused = paused;
    this.setHidden(false);
    setText(this.#pause, paused ? "Play" : "Pause");
    if (paused) return;
    this.#meter.reset(this.source.moving);
    this.#say(null);
  }

  #say(text, kind = "") {
    Object.assign(this.#message, { hidden: !text, className: `message ${kind}` });
    setText(this.#message, text ?? "");
  }

  #listener = {
    dropped: (count = 1) => this.#meter.drop(count),
    delayed: (cause) => this.#say(`${sentence(cause)} Trying again…`),
    // Tracks begin anew, so the totals must too, or what is in view would count twice.
    restarted: () => {
      this.overlay.reset();
      this.view.reset();
    },
    failed: (failure) => {
      this.stop();
      this.#say(sentence(failure.message));
    },
    result: (frame, result) => {
      if (result.final || !this.source.moving)
        this.#show(frame, result.final ? result.objects : []);
      if (result.final) this.#meter.count(frame.captured);
      if (result.error) this.#say(sentence(result.error));
      else if (result.final && !this.#message.matches(".calm")) this.#say(null);
      this.view.result(result);
    },
  };

  #show(frame, objects) {
    this.frame = frame;
    if (frame.image)
      this.#screen.style.setProperty("--aspect", frame.image.width / frame.image.height);
    this.overlay.show(frame, objects);
  }
}
