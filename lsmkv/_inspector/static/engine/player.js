// Sends the playground's actions one at a time, and shows the frames that each returns.

import { act } from "../api.js";
import { showError } from "./note.js";

const DWELL = 900; // ms for which a frame stays
const BURSTS = 50; // in one run of a workload
const BURST_PAUSE = 130;
const RUNNING_SPEED = 2.5;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Player {
  #queue = Promise.resolve();
  #waiting = 0;
  #run = null;
  #latest = null;

  /** `onChange` is told whenever `busy` or `running` may have changed, with any new state. */
  constructor(draw, replay, onChange) {
    Object.assign(this, { draw, replay, onChange });
  }

  get busy() {
    return this.#waiting > 0 || this.running;
  }

  get running() {
    return this.#run !== null;
  }

  /** Resolves to whether the action succeeded. */
  perform(action, form = {}, speed = 1) {
    this.replay.end();
    this.#waiting += 1;
    this.onChange();
    this.#queue = this.#queue.then(() => this.#play(action, form, speed));
    return this.#queue;
  }

  async #play(action, form, speed) {
    try {
      const frames = await act(action, form);
      this.#latest = frames.at(-1);
      this.replay.end();
      if (action === "cut") {
        this.replay.start(frames.slice(0, -1));
        return true;
      }
      for (const [at, frame] of frames.entries()) {
        this.draw(frame);
        // The last frame repeats the one before. And nobody should wait behind an animation.
        const dwells = at < frames.length - (speed > 1 ? 1 : 2) && this.#waiting === 1;
        if (dwells) await pause(DWELL / speed);
      }
      return true;
    } catch (error) {
      showError(error);
      return false;
    } finally {
      this.#waiting -= 1;
      this.onChange(this.#latest);
    }
  }

  /** `workload` is asked before each burst, so the choice may change on the way. */
  async start(workload) {
    const run = (this.#run = Symbol());
    for (let burst = 0; burst < BURSTS && this.#run === run; burst += 1) {
      if (!(await this.perform("load", { workload: workload() }, RUNNING_SPEED))) break;
      await pause(BURST_PAUSE);
    }
    if (this.#run === run) this.stop();
  }

  stop() {
    if (!this.running) return;
    this.#run = null;
    this.onChange(this.#latest);
  }
}
