// Sends a source's frames one at a time, always the newest, so that lag cannot build up.

import { Failure, openSocket } from "../base/api.js";

const RETRY = 500; // ms
const LEAD = 45; // ms; how long before an answer is due the next frame is made ready

export class Feed {
  #socket;
  #waiting = null; // the newest frame that is not yet sent
  #sent = null;
  #answered = null;
  #closed = false;
  #sentAt = 0;
  #roundTrip = 0; // the quicker of recent ones

  /** `listener` has `result`, `dropped`, `delayed`, `restarted` and `failed`; see Stage. */
  constructor(source, options, listener) {
    Object.assign(this, { source, options, listener });
    source.onframe = (frame) => this.#offer(frame);
    source.wanted = () =>
      this.#isOpen() && (!this.#sent || this.#elapsed() > this.#roundTrip - LEAD);
    this.#waiting = source.frame ? { ...source.frame } : null;
    this.#connect();
  }

  /** Has the last frame answered afresh, unless a newer one is on its way. */
  repeat() {
    const last = this.#sent ?? this.#answered;
    if (last && !this.#waiting) this.#offer({ ...last, captured: undefined });
  }

  close() {
    this.#closed = true;
    this.#socket.close();
  }

  #isOpen() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  #elapsed() {
    return performance.now() - this.#sentAt;
  }

  #connect() {
    if (this.#closed) return;
    const socket = (this.#socket = openSocket(this.options));
    socket.addEventListener("open", () => {
      if (this.#answered) this.listener.restarted();
      this.#send();
    });
    socket.onmessage = ({ data }) => this.#closed || this.#receive(JSON.parse(data));
    socket.onclose = () => {
      this.#waiting ??= this.#sent;
      this.#sent = null;
      setTimeout(() => this.#connect(), RETRY);
    };
  }

  #offer(frame) {
    if (this.#closed) return;
    if (this.#isOpen() && (!frame || this.#waiting)) this.listener.dropped();
    if (!frame) return;
    const skipped = this.#waiting;
    this.#waiting = frame;
    this.#release(skipped);
    this.#send();
  }

  #send() {
    if (this.#sent || !this.#waiting || !this.#isOpen()) return;
    [this.#sent, this.#waiting] = [this.#waiting, null];
    this.#sentAt = performance.now();
    this.#sent.captured ??= this.#sentAt;
    this.#socket.send(this.#sent.bytes);
  }

  #receive(result) {
    if (result.fatal) {
      // The server closes the socket, and the frame is sent again on the next.
      if (result.status === 503) return this.listener.delayed(result.fatal);
      this.close();
      return this.listener.failed(new Failure(result.fatal, result.status));
    }
    const [frame, before] = [this.#sent, this.#answered];
    if (result.final) {
      this.#roundTrip = Math.min(this.#elapsed(), (this.#roundTrip + this.#elapsed()) / 2);
      [this.#answered, this.#sent] = [frame, null];
      this.#send();
    }
    this.listener.result(frame, result);
    this.#release(before);
  }

  /** Bitmaps are large, and would pile up faster than the garbage collector frees them. */
  #release(frame) {
    const held = [this.#waiting, this.#sent, this.#answered, this.source.frame];
    if (frame && !held.some((each) => each?.image === frame.image)) frame.image.close();
  }
}
