// The list of keys. Rows are kept between updates, so that focus stays and bars glide.

import { byId, html, keyName, show } from "./dom.js";
import { tagsOf } from "./facts.js";
import { axis, brief, scale, written } from "./numbers.js";

let rows = new Map();

/** A few very wide intervals run off the axis rather than squeeze all the others. */
function sharedAxis(estimates) {
  const bounded = estimates.filter((estimate) => estimate.isBounded);
  if (!bounded.length) return null;
  const widths = bounded.map(({ lower, upper }) => upper - lower).sort((a, b) => a - b);
  const widest = 8 * widths[Math.floor(widths.length / 2)];
  const shown = bounded.flatMap(({ lower, upper, point }) =>
    upper - lower <= widest ? [lower, upper] : [point ?? lower],
  );
  const steps = Math.max(2, Math.floor(byId("axis").clientWidth / 50));
  return axis(Math.min(...shown), Math.max(...shown), steps);
}

function newRow() {
  const track = html("span", { class: "track" }, html("span"), html("span", { class: "dot" }));
  const cells = ["figure", "figure events"].map((style) => html("span", { class: style }));
  return html("button", { class: "row" }, html("span", { class: "name" }), track, ...cells);
}

function drawTrack(track, estimate, shared) {
  const [bar, dot] = track.children;
  bar.hidden = !estimate.isBounded;
  dot.hidden = !estimate.isBounded || estimate.point === null;
  if (!shared) return;
  const place = scale(shared.low, shared.high, 0, 100);
  track.style.setProperty("--step", `${100 / (shared.ticks.length - 1)}%`);
  bar.className = "bar";
  bar.classList.toggle("runs-left", estimate.lower < shared.low);
  bar.classList.toggle("runs-right", estimate.upper > shared.high);
  bar.style.left = `${place(estimate.lower)}%`;
  bar.style.width = `${place(estimate.upper) - place(estimate.lower)}%`;
  dot.style.left = `${place(estimate.point)}%`;
}

function drawAxis(shared, isShare) {
  const labels = (shared?.ticks ?? []).map((tick, index, ticks) => {
    const label = html("span", {}, written(tick, shared.step, isShare));
    label.style.left = `${(100 * index) / (ticks.length - 1)}%`;
    return label;
  });
  const before = byId("axis").textContent;
  show(byId("axis"), ...labels);
  // Bars that glided to a new scale would be wrong on the way.
  byId("rows").classList.toggle("glides", byId("axis").textContent === before);
}

export function drawKeys(estimates, isShare, chosenId, onChoose) {
  const shared = sharedAxis(estimates);
  drawAxis(shared, isShare);
  const kept = new Map();
  for (const estimate of estimates) {
    const row = rows.get(estimate.id) ?? newRow();
    const [name, track, figure, events] = row.children;
    row.title = estimate.values.join(" / ");
    show(name, html("span", {}, ...keyName(estimate.values)), ...tagsOf(estimate.snapshot));
    drawTrack(track, estimate, shared);
    show(figure, html("b", {}, estimate.write(estimate.point)), html("small", {}, estimate.range));
    show(events, brief(estimate.snapshot.events));
    row.setAttribute("aria-pressed", estimate.id === chosenId);
    row.onclick = () => onChoose(estimate);
    kept.set(estimate.id, row);
  }
  const [list, ordered, focused] = [byId("rows"), [...kept.values()], document.activeElement];
  if (kept.size !== rows.size || ordered.some((row, index) => list.children[index] !== row)) {
    list.replaceChildren(...ordered);
    if (ordered.includes(focused)) focused.focus({ preventScroll: true });
  }
  rows = kept;
}
