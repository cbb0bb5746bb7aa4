// The one line that says what is happening.

import { byId, fill } from "../dom.js";

export function showNote({ kind, title, why }) {
  byId("note").dataset.kind = kind;
  fill(byId("note"), { strong: title, span: why });
}

export const showError = (error) => showNote({ kind: "error", title: "Error", why: error.message });

export const isAboutRead = () => byId("note").dataset.kind === "read";
