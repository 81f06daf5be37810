// A line plot in SVG. Its legend gives the latest values, or those under the pointer.
import { brief, make, timeOfDay } from "./text.js";

const HEIGHT = 124, LEFT = 38, TOP = 8, BOTTOM = 18;
const pointers = new Map();

function draw(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

// `lines` is a list of {name, colour, values}, with one value for each of `times`.
export function plot(figure, title, unit, times, lines) {
  const legend = make("span.legend");
  figure.replaceChildren(make("figcaption", make("h2", title), legend));
  if (times.length < 2) {
    figure.append(make("p.quiet.empty", "Waiting for samples."));
    return;
  }
  const width = figure.firstChild.clientWidth, span = times.at(-1) - times[0];
  const most = roundUp(Math.max(1, ...lines.flatMap((line) => line.values)));
  const x = (time) => LEFT + (width - LEFT) * (time - times[0]) / span;
  const y = (value) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - value / most);

  const svg = draw("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": title });
  for (const value of [0, most / 2, most]) {
    svg.append(draw("path", { class: "grid", d: `M${LEFT},${y(value)}H${width}` }),
      draw("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, brief(value)));
  }
  svg.append(draw("text", { x: LEFT, y: HEIGHT - 2 }, timeOfDay(times[0])),
    draw("text", { x: width, y: HEIGHT - 2, "text-anchor": "end" }, timeOfDay(times.at(-1))));
  for (const { colour, values } of lines.toReversed()) {
    const d = `M${values.map((value, i) => `${x(times[i])},${y(value)}`).join("L")}`;
    svg.append(draw("path", { class: `area ${colour}`, d: `${d}V${y(0)}H${LEFT}Z` }),
      draw("path", { class: `line ${colour}`, d }));
  }
  const cursor = svg.appendChild(draw("path", { class: "cursor" }));

  // The pointer stays where it is when the plot is drawn again.
  const tell = () => {
    const at = pointers.get(figure), pointed = at !== undefined;
    const i = pointed ? Math.max(0, times.findLastIndex((time) => x(time) <= at + 1))
      : times.length - 1;
    cursor.setAttribute("d", pointed ? `M${x(times[i])},${TOP}V${y(0)}` : "");
    legend.replaceChildren(...lines.map(({ name, colour, values }) =>
      make("span", make(`i.${colour}`), `${name} `, make("b", brief(values[i])), unit)),
    make("span.quiet", pointed ? `at ${timeOfDay(times[i])}` : "now"));
  };
  svg.onpointermove = (event) => {
    pointers.set(figure, event.offsetX);
    tell();
  };
  figure.onpointerleave = () => {
    pointers.delete(figure);
    tell();
  };
  tell();
  figure.append(svg);
}
