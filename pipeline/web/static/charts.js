// The two charts of the chosen key.

import { html, svg } from "./dom.js";
import { axis, duration, scale, written } from "./numbers.js";

const path = (points) => points.map(([x, y], i) => `${i ? "L" : "M"}${x} ${y}`).join("");
const text = (x, y, anchor, content, style = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: style }, content);
const line = (style, ...points) => svg("path", { class: style, d: path(points) });
const chart = (width, height, label, parts) =>
  svg("svg", { width, height, role: "img", "aria-label": label }, ...parts);

export const notice = (message) => html("p", { class: "note" }, message);

export function densityChart(width, curves, estimate, isShare) {
  const [top, floor] = [24, 158];
  const margin = curves.discrete ? (curves.x.at(-1) - curves.x[0]) / 20 || 1 : 0;
  const [low, high] = [curves.x[0] - margin, curves.x.at(-1) + margin];
  const x = scale(low, high, 0, width);
  const peak = Math.max(...curves.posterior, ...(curves.discrete ? curves.prior : []));
  const y = scale(0, peak, floor, top);
  const points = (values) =>
    curves.x.flatMap((at, i) => (values[i] === null ? [] : [[x(at), y(values[i])]]));
  const [prior, posterior] = [points(curves.prior), points(curves.posterior)];
  const [left, right] = [x(estimate.lower), x(estimate.upper)];

  const { ticks, step } = axis(low, high, Math.max(2, Math.floor(width / 70)));
  const parts = [line("grid", [0, floor], [width, floor])];
  for (const tick of ticks.filter((each) => each >= low && each <= high)) {
    parts.push(line("grid", [x(tick), floor], [x(tick), floor + 4]));
    parts.push(text(x(tick), floor + 17, "middle", written(tick, step, isShare)));
  }
  if (curves.discrete) {
    parts.push(line("shade", [left - 6, floor], [left - 6, top], [right + 6, top], [right + 6, floor]));
    parts.push(...prior.map(([at, up]) => line("prior", [at - 4, floor], [at - 4, up])));
    parts.push(...posterior.map(([at, up]) => line("posterior", [at, floor], [at, up])));
  } else {
    const inside = posterior.filter(([at]) => at >= left && at <= right);
    const [first, last] = [inside[0]?.[1] ?? floor, inside.at(-1)?.[1] ?? floor];
    parts.push(line("shade", [left, floor], [left, first], ...inside, [right, last], [right, floor]));
    parts.push(line("prior", ...prior), line("posterior", ...posterior));
  }
  if (estimate.map !== null) {
    const at = x(estimate.map);
    const anchor = at < 40 ? "start" : at > width - 40 ? "end" : "middle";
    parts.push(line("mode", [at, floor], [at, top - 6]));
    parts.push(text(at, top - 11, anchor, `MAP ${estimate.write(estimate.map)}`, "label"));
  }
  return chart(width, floor + 20, `The posterior, with its interval of ${estimate.range}`, parts);
}

export function bandChart(width, history, isShare) {
  const [top, floor] = [8, 112];
  const { low, high, ticks, step } = axis(
    Math.min(...history.map((moment) => moment.lower)),
    Math.max(...history.map((moment) => moment.upper)),
    3,
  );
  const labels = ticks.map((tick) => written(tick, step, isShare));
  const left = 8 + 7 * Math.max(...labels.map((label) => label.length));
  const latest = history.at(-1);
  const seconds = Math.max(10, latest.time - history[0].time);
  const x = scale(latest.time - seconds, latest.time, left, width - 4);
  const y = scale(low, high, floor, top);
  const points = (name) => history.map((moment) => [x(moment.time), y(moment[name])]);
  return chart(width, floor + 20, "The estimate and its interval over time", [
    ...ticks.map((tick) => line("grid", [left, y(tick)], [width, y(tick)])),
    ...ticks.map((tick, i) => text(left - 8, y(tick) + 4, "end", labels[i])),
    line("shade", ...points("upper"), ...points("lower").reverse()),
    line("posterior", ...points("point")),
    svg("circle", { class: "point", cx: x(latest.time), cy: y(latest.point), r: 4.5 }),
    text(left, floor + 17, "start", `${duration(seconds)} ago`),
    text(width, floor + 17, "end", "now"),
  ]);
}
