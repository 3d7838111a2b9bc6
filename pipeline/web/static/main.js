// Holds what the user has chosen, asks the service once a second, and has the answers drawn.

import { drawDetail } from "./detail.js";
import { byId, html, show } from "./dom.js";
import { estimateOf, isShare, summaryOf } from "./estimate.js";
import { remember } from "./history.js";
import { drawKeys } from "./keys.js";
import { counted, whole } from "./numbers.js";
import { drawHealth, drawStatus, keyCount } from "./status.js";

const PAGE_SIZE = 20;
const PAUSE_MILLISECONDS = 1000;

// The choices live in the address, so that a view can be shared.
const choices = new URLSearchParams(location.hash.slice(1));
let estimators = [];
let cursors = [];
let inFlight = new AbortController();
let timer;

class Refused extends Error {}

async function get(path, parameters, signal) {
  // A page opened with a password in its address may not fetch from that address.
  const url = new URL(`v1/${path}`, location.origin + location.pathname);
  url.search = new URLSearchParams(parameters);
  const reply = await fetch(url, { signal });
  const body = await reply.json();
  if (!reply.ok) throw new Refused(body.error, { cause: reply.status });
  return body;
}

function choose(changes, newCursors = []) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) choices.delete(name);
    else choices.set(name, value);
  }
  history.replaceState(null, "", `#${choices}`);
  cursors = newCursors;
  return refresh();
}

async function chooseKey(estimate) {
  await choose({ key: estimate.id }, cursors);
  const [detail, rows] = [byId("detail"), byId("rows")];
  const isBelow = detail.getBoundingClientRect().top > rows.getBoundingClientRect().bottom;
  detail.scrollIntoView({ block: isBelow ? "start" : "nearest", behavior: "smooth" });
}

function chosenValues(estimator) {
  try {
    const values = JSON.parse(choices.get("key"));
    return values.length === estimator.key.length ? values.map(String) : null;
  } catch {
    return null;
  }
}

function drawEstimators(current, workers) {
  const list = byId("estimators");
  estimators.forEach(({ name, model }, index) => {
    const button = list.children[index] ?? list.appendChild(html("button"));
    const about = `${model} \u00b7 ${counted(keyCount(workers, name), "key")}`;
    show(button, html("b", {}, name), html("small", {}, about));
    if (name === current.name && button.ariaCurrent !== "true") {
      list.scrollLeft = button.offsetLeft - 48;
    }
    Object.assign(button, { value: name, ariaCurrent: name === current.name });
  });
  while (list.children.length > estimators.length) list.lastChild.remove();
}

function drawHeading(estimator, category) {
  const { name, key, categories } = estimator;
  document.title = `${name} \u00b7 bayestream`;
  show(byId("title"), name);
  show(byId("summary"), summaryOf(estimator));
  show(byId("key-heading"), key.join(" / ") || "Key");
  show(byId("category"), ...categories.map((each) => html("option", { value: each }, each)));
  byId("category").hidden = category === null;
  byId("category").value = category;
}

function drawPager({ posteriors, total, next }, estimator) {
  const before = cursors.length * PAGE_SIZE;
  const isPaged = Boolean(next || before);
  const span = isPaged ? `${whole(before + 1)} to ${whole(before + posteriors.length)} of ` : "";
  show(byId("range"), span + counted(total, "key"));
  Object.assign(byId("previous"), { hidden: !isPaged, disabled: !before });
  Object.assign(byId("next"), { hidden: !isPaged, disabled: !next, value: next });
  byId("empty").hidden = posteriors.length > 0;
  const waiting = `No events yet. Send some to the topic ${estimator.topic}.`;
  show(byId("empty"), byId("search").value.trim() || before ? "No key matches." : waiting);
}

async function update(signal) {
  if (!estimators.length) ({ estimators } = await get("estimators", {}, signal));
  const estimator = estimators.find(({ name }) => name === choices.get("estimator")) ?? estimators[0];
  const { name, categories, sorts } = estimator;
  const category = categories.find((each) => each === choices.get("category")) ?? categories[0] ?? null;
  const { workers } = await get("status", {}, signal);
  drawStatus(workers, estimators);
  drawEstimators(estimator, workers);
  drawHeading(estimator, category);

  const order = byId("sort").value;
  const sort = sorts.includes(order.replace("-", "")) ? order : `${order}.${category}`;
  const query = { sort, search: byId("search").value, limit: PAGE_SIZE, at: "now" };
  if (cursors.length) query.after = cursors.at(-1);
  const page = await get(`estimators/${name}/posteriors`, query, signal);
  const estimates = page.posteriors.map((snapshot) => estimateOf(estimator, snapshot, category));
  // The first key is shown until another is chosen, even when it loses its place.
  if (!chosenValues(estimator) && estimates.length) choices.set("key", estimates[0].id);
  const values = chosenValues(estimator);
  const chosenId = JSON.stringify(values);
  for (const other of estimates.filter(({ id }) => id !== chosenId)) remember([name, category], other);
  drawKeys(estimates, isShare(estimator), chosenId, chooseKey);
  drawPager(page, estimator);
  byId("detail").hidden ||= !values;
  if (values) await updateDetail(estimator, values, category, signal);
  return workers.find((worker) => worker.stall)?.stall;
}

async function updateDetail(estimator, values, category, signal) {
  const query = estimator.key.map((field, index) => [`key.${field}`, values[index]]);
  query.push(["at", "now"]);
  try {
    const { snapshot, curves } = await get(`estimators/${estimator.name}/density`, query, signal);
    const estimate = estimateOf(estimator, snapshot, category);
    const past = remember([estimator.name, category], estimate);
    const own = curves[Math.max(0, estimator.categories.indexOf(category))];
    drawDetail(estimator, estimate, own, past, category);
  } catch (error) {
    if (error.cause !== 404) throw error;
    choices.delete("key");
    byId("detail").hidden = true;
  }
}

async function refresh() {
  clearTimeout(timer);
  inFlight.abort();
  const { signal } = (inFlight = new AbortController());
  let problem;
  try {
    problem = await update(signal);
  } catch (error) {
    if (signal.aborted) return;
    // The service may come back with other estimators.
    estimators = [];
    problem = error instanceof Refused ? error.message : "The service does not answer. Trying again.";
    if (!(error instanceof Refused)) drawHealth("bad", "Offline");
  }
  byId("problem").hidden = !problem;
  show(byId("problem"), problem ?? "");
  if (!signal.aborted) timer = setTimeout(refresh, PAUSE_MILLISECONDS);
}

byId("search").value = choices.get("search") ?? "";
byId("sort").value = choices.get("sort");
byId("sort").value ||= "key";
byId("search").oninput = ({ target }) => choose({ search: target.value || null });
byId("sort").onchange = ({ target }) => choose({ sort: target.value });
byId("category").onchange = ({ target }) => choose({ category: target.value });
byId("next").onclick = ({ target }) => {
  target.disabled = true;
  choose({}, [...cursors, target.value]);
};
byId("previous").onclick = () => choose({}, cursors.slice(0, -1));
byId("estimators").onclick = ({ target }) => {
  const estimator = target.closest("button")?.value;
  if (estimator === undefined) return;
  byId("search").value = "";
  choose({ estimator, key: null, search: null, category: null });
};
refresh();
