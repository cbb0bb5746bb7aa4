// Numbers in words.

const UNITS = ["B", "kB", "MB", "GB", "TB"];

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), UNITS.length - 1);
  const amount = size / 1000 ** power;
  return `${amount.toFixed(power && amount < 100 ? 1 : 0)} ${UNITS[power]}`;
}

export const number = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => (share === null ? "–" : `${Math.round(share * 100)}%`);
export const times = (ratio) => (ratio === null ? "–" : ratio === Infinity ? "∞" : `${ratio.toFixed(1)}×`);
export const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);
export const most = (amounts, floor) => amounts.reduce((a, b) => Math.max(a, b), floor);

/** A timestamp as a date. One that is too small or large to be of a clock has none. */
export const moment = (ms) => (ms > 1e11 && ms < 1e14 ? `${new Date(Number(ms)).toISOString().slice(0, 19).replace("T", " ")} UTC` : "");

/** "#12" for "000012.hfile". */
export const short = (name) => `#${parseInt(name, 10)}`;
