// The place in the page is the URL's fragment, so that links, reload and Back all work.

/** Such as `{ view: "rows", table: "feed", prefix: "ab" }`. */
export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, v]) => v))}`;

export const pick = (place, names) => Object.fromEntries(names.filter((n) => place[n]).map((n) => [n, place[n]]));

/** What makes up a read, in a place and in a request alike. */
export const READ = ["table", "row", "stop", "prefix", "columns", "filter", "after", "before", "last", "limit"];

let listener;

/** `show(place, asked)`: `asked` if the user wants it read afresh, and has not just come back. */
export function onMove(show) {
  listener = show;
  addEventListener("hashchange", () => show(here(), false));
}

export function go(place, { replace = false, asked = true } = {}) {
  const link = linkTo(place);
  history[replace || link === location.hash ? "replaceState" : "pushState"](null, "", link);
  listener(here(), asked);
}
