// Throughput, lag, health and rejections, summed over the workers.

import { byId, html, show, terms } from "./dom.js";
import { brief } from "./numbers.js";

const RATE_SECONDS = 5;
const SHOWN_REJECTIONS = 4;
let readings = [];

const sum = (values) => values.reduce((total, value) => total + value, 0);

export function drawHealth(style, label) {
  byId("health").className = style;
  show(byId("health"), label);
}

function eventRate(events, workerCount) {
  const time = performance.now() / 1000;
  // Counters start again with a worker, so older readings then mean nothing.
  const isComparable = (old) => old.events <= events && old.workerCount === workerCount;
  readings = readings.filter((old) => isComparable(old) && time - old.time <= RATE_SECONDS);
  readings.push({ time, events, workerCount });
  const seconds = time - readings[0].time;
  return seconds > 0.5 ? brief((events - readings[0].events) / seconds) : "\u2013";
}

function rejection({ estimator, reason, detail, excerpt }) {
  const tag = html("span", { class: "tag bad" }, reason);
  return html("li", {}, tag, html("b", {}, estimator), detail, html("code", {}, excerpt));
}

export const keyCount = (workers, name) => sum(workers.map((w) => w.estimators[name]?.keys ?? 0));

/** Estimators on one topic count the same events, so each topic's busiest stands for it. */
function eventCount(workers, estimators) {
  const events = ({ name }) => sum(workers.map((worker) => worker.estimators[name]?.events ?? 0));
  const byTopic = Map.groupBy(estimators, ({ topic }) => topic);
  return sum([...byTopic.values()].map((readers) => Math.max(...readers.map(events))));
}

export function drawStatus(workers, estimators) {
  const counts = workers.flatMap((worker) => Object.values(worker.estimators));
  const vitals = [
    ["events/s", eventRate(eventCount(workers, estimators), workers.length)],
    ["lag", brief(sum(workers.flatMap((worker) => Object.values(worker.lag))))],
    ["rejected", brief(sum(counts.map((count) => count.rejected)))],
    ...(workers.length > 1 ? [["workers", workers.length]] : []),
  ];
  show(byId("vitals"), ...terms(vitals));

  if (workers.some((worker) => worker.stall)) drawHealth("bad", "Stalled");
  else if (workers.some((worker) => !worker.ready)) drawHealth("warn", "Restoring");
  else drawHealth("good", "Live");

  const share = Math.ceil(SHOWN_REJECTIONS / workers.length);
  const recent = workers.flatMap((worker) => worker.rejections.slice(0, share));
  show(byId("rejections"), ...recent.map(rejection));
  byId("no-rejections").hidden = recent.length > 0;
}
