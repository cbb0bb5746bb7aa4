// A power cut and its recovery, frame by frame, at the pace of the one who is watching.

import { byId } from "../dom.js";

const DWELL = { cut: 3000, few: 2000, many: 700 }; // ms for which a frame stays
const FEW = 8;

export class Replay {
  #frames = [];
  #at = 0;
  #timer = null;

  constructor(draw) {
    this.draw = draw;
    byId("replay-back").onclick = () => this.#show(this.#at - 1, false);
    byId("replay-step").onclick = () => this.#show(this.#at + 1, false);
    byId("replay-pause").onclick = () => this.#show(this.#atEnd ? 0 : this.#at, this.#timer === null);
  }

  get #atEnd() {
    return this.#at === this.#frames.length - 1;
  }

  start(frames) {
    this.#frames = frames;
    byId("replay").hidden = false;
    this.#show(0, true);
  }

  /** Leaves the recovered database on the screen. */
  end() {
    if (!this.#frames.length) return;
    this.#show(Infinity, false);
    this.#frames = [];
    if (byId("replay").contains(document.activeElement)) byId("cut").focus();
    byId("replay").hidden = true;
  }

  #show(at, playing) {
    clearTimeout(this.#timer);
    this.#at = Math.min(Math.max(at, 0), this.#frames.length - 1);
    this.draw(this.#frames[this.#at]);
    const dwell = DWELL[this.#at === 0 ? "cut" : this.#frames.length > FEW ? "many" : "few"];
    this.#timer = playing && !this.#atEnd ? setTimeout(() => this.#show(this.#at + 1, true), dwell) : null;
    byId("replay-pause").textContent = this.#atEnd ? "Again" : this.#timer ? "Pause" : "Play";
    byId("replay-back").ariaDisabled = this.#at === 0;
    byId("replay-step").ariaDisabled = this.#atEnd;
  }
}
