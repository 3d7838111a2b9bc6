// One snapshot, reduced to the one estimate that the page draws.

import { duration, number, written } from "./numbers.js";

const QUANTITIES = {
  bernoulli: "probability",
  binomial: "probability",
  geometric: "probability",
  categorical: "share",
  poisson: "rate",
  exponential: "rate",
  normal_precision: "precision",
  normal_mean: "mean",
  normal: "mean",
  lognormal: "median",
};

const quantity = (estimator) => QUANTITIES[estimator.model] ?? "parameter";
export const isShare = (estimator) => ["probability", "share"].includes(quantity(estimator));

export function summaryOf(estimator) {
  const { key, topic, level, threshold, per_seconds: per, half_life_seconds: halfLife } = estimator;
  const subject = per ? `Arrivals per ${duration(per)}` : `The ${quantity(estimator)}`;
  return [
    key.length ? `${subject} for each ${key.join(" and ")}` : subject,
    `topic ${topic}`,
    `${number(100 * level, 8)}% credible intervals`,
    halfLife && `half-life ${duration(halfLife)}`,
    threshold !== null && `threshold ${written(threshold, 0, isShare(estimator))}`,
  ].filter(Boolean).join(" \u00b7 ");
}

export function estimateOf(estimator, snapshot, category) {
  const own = (answer) => (estimator.categories.length ? answer?.[category] : answer) ?? null;
  const { lower = null, upper = null } = own(snapshot.interval) ?? {};
  const map = own(snapshot.map);
  const point = map ?? own(snapshot.mean);
  const isBounded = lower !== null && upper !== null;
  const write = (value) => written(value, isBounded ? (upper - lower) / 10 : 0, isShare(estimator));
  const values = estimator.key.map((field) => snapshot.key[field]);
  return {
    snapshot,
    values,
    id: JSON.stringify(values),
    map,
    point,
    lower,
    upper,
    isBounded,
    write,
    range: isBounded ? `${write(lower)} to ${write(upper)}` : "too few events",
  };
}
