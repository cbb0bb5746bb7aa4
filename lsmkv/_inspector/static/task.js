// One read and its result. The result is on the screen only while it answers the latest question,
// and a line says when the read is under way, was cancelled, has failed or is outdated.

import { ask } from "./api.js";
import { button, el } from "./dom.js";
import { keepingFocus } from "./keyboard.js";

export class Task {
  #controller = null;
  #question = null;
  #version = null; // of the data that the result was read from
  #finished = 0;

  /** `draw(answer, query)` returns the result's nodes. `onEmpty` is told when there is none. */
  constructor(box, route, draw, onEmpty = () => {}) {
    Object.assign(this, { box, route, draw, onEmpty });
    this.status = box.querySelector(":scope > .status");
    this.result = box.querySelector(":scope > .result");
  }

  /** As `run`, unless the same question is being answered or has been. */
  async show(query, afresh = false) {
    return afresh || !this.has(query) ? this.run(query) : null;
  }

  has(query) {
    return JSON.stringify(query) === this.#question;
  }

  /** Resolves to the answer, or to null. A `quiet` run repeats a quick read behind its result. */
  async run(query = this.query, quiet = false) {
    this.#controller?.abort();
    const controller = (this.#controller = new AbortController());
    [this.query, this.#question, this.#version] = [query, JSON.stringify(query), null];
    const started = performance.now();
    const clock = el("span.clock");
    const ticking = setInterval(() => (clock.textContent = `${Math.round((performance.now() - started) / 1000)} s`), 1000);
    if (!quiet) {
      this.onEmpty();
      this.#say("busy", "Reading… ", clock, button("Cancel", () => this.cancel()));
    }
    const answer = await ask(this.route, query, controller.signal).catch((error) => error);
    clearInterval(ticking);
    if (controller.signal.aborted) return null;
    this.#controller = null;
    if (answer instanceof Error) return this.#fail("error", answer.message);
    [this.#version, this.#finished] = [answer.version, performance.now()];
    this.milliseconds = Math.round(this.#finished - started);
    this.#say("");
    keepingFocus(this.result, () => this.result.replaceChildren(...this.draw(answer, query).filter(Boolean)));
    if (!quiet) this.result.scrollTo(0, 0);
    return answer;
  }

  get busy() {
    return this.#controller !== null;
  }

  cancel() {
    if (!this.busy) return;
    this.#controller.abort();
    this.#controller = null;
    this.#fail("cancelled", "Cancelled.");
  }

  clear() {
    this.cancel();
    this.#fail("");
  }

  /** Whether the data had changed by the time of `now`, a state that was asked for at `now.asked`. */
  isOutdated(now) {
    if (this.#version === null || now.asked < this.#finished) return false;
    if (!this.query.table) return now.contents !== this.#version;
    return now.table?.name !== this.query.table || now.table.version !== this.#version;
  }

  follow(now) {
    if (this.box.dataset.task === "" && this.isOutdated(now)) {
      const what = this.query.table ? "table" : "database";
      this.#say("outdated", `The ${what} has changed since this was read.`, this.#again());
    }
  }

  #again() {
    return button("Read again", () => this.run());
  }

  #fail(state, message) {
    this.#question = this.#version = null;
    this.#say(state, ...(state ? [el("span", message), this.#again()] : []));
    keepingFocus(this.result, () => this.result.replaceChildren());
    this.onEmpty();
    return null;
  }

  #say(state, ...content) {
    const hadFocus = this.status.contains(document.activeElement);
    this.box.dataset.task = state;
    this.box.ariaBusy = state === "busy";
    this.status.replaceChildren(...content);
    if (hadFocus) (this.status.querySelector("button") ?? this.result).focus();
  }
}
