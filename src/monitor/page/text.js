// Elements and numbers. Users' text only ever becomes a text node.

// make("td.number", "12"). Children that are null, false or empty are left out.
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

export const count = new Intl.NumberFormat("en").format;
export const brief = new Intl.NumberFormat("en", {
  notation: "compact", maximumSignificantDigits: 3,
}).format;

function inLargestUnit(amount, units) {
  const [name, size] = units.find(([, least]) => amount >= least) ?? units.at(-1);
  return `${Number((amount / size).toFixed(amount < size * 10 ? 1 : 0))} ${name}`;
}

export function duration(seconds) {
  return inLargestUnit(Math.max(seconds, 0), [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]]);
}

export function size(bytes) {
  return inLargestUnit(bytes, [["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]]);
}

export function timeOfDay(milliseconds) {
  return new Date(milliseconds).toLocaleTimeString("en-GB");
}
