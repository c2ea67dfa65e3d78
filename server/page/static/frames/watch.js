// Another client's stream. Each frame is asked for when the last is shown, so none queue up.

import { Failure, openSocket } from "../base/api.js";

export class Watch {
  #socket;
  #picture;
  #last = null;
  #paused = false;
  #asked = false;
  #closed = false;

  /** `listener` is as for a Feed. */
  constructor(number, listener) {
    Object.assign(this, { number, listener, name: `Stream ${number}`, moving: true });
    this.#socket = openSocket({ watch: number });
    this.#socket.binaryType = "arraybuffer";
    this.#socket.addEventListener("open", () => this.#ask());
    this.#socket.onmessage = ({ data }) => {
      if (typeof data === "string") this.#show(this.#picture, JSON.parse(data));
      else this.#picture = data;
    };
    this.#socket.onclose = () => this.#closed || this.onend();
  }

  onend() {}

  play() {
    this.#paused = false;
    this.#ask();
  }

  pause() {
    this.#paused = true;
    this.#last = null;
  }

  close() {
    this.#closed = true;
    this.#socket.close();
  }

  #ask() {
    if (this.#paused || this.#asked || this.#socket.readyState !== WebSocket.OPEN) return;
    this.#asked = true;
    this.#socket.send("next");
  }

  async #show(bytes, result) {
    if (result.fatal) {
      if (result.status !== 404) this.listener.failed(new Failure(result.fatal, result.status));
      return this.#socket.close();
    }
    const image = bytes.byteLength ? await createImageBitmap(new Blob([bytes])) : null;
    this.#asked = false;
    if (this.#closed || this.#paused) return;
    if (this.#last !== null) this.listener.dropped(Math.max(result.frame - this.#last - 1, 0));
    this.#last = result.frame;
    this.listener.result({ bytes, image }, result);
    this.#ask();
  }
}
