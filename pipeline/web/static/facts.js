// The rest of a snapshot, in words.

import { html } from "./dom.js";
import { chance, number, whole } from "./numbers.js";

const SURPRISING = 0.001;
const CONVINCING = 0.99;

const words = (name) => name.replaceAll("_", " ");
const percent = (value) =>
  value === null ? "\u2013" : `${value > 0 ? "+" : ""}${number(100 * value, 2)}%`;

function parameters(values) {
  const scalars = Object.entries(values).filter(([, value]) => typeof value === "number");
  return scalars.map(([name, value]) => `${words(name)} ${number(value)}`).join(", ");
}

export function tagsOf({ comparison, verdict, surprise }) {
  const tag = (style, label) => html("span", { class: `tag ${style}` }, label);
  return [
    comparison?.p_best >= CONVINCING && tag("good", "best"),
    verdict === "above" && tag("warn", "above"),
    verdict === "below" && tag("", "below"),
    (surprise?.p ?? 1) < SURPRISING && tag("bad", "surprise"),
  ].filter(Boolean);
}

function comparisonFacts({ p_best, p_beats_control, expected_loss, lift }) {
  const range = `${percent(lift.lower)} to ${percent(lift.upper)}`;
  return [
    ["Chance of being best", chance(p_best)],
    ["Chance of beating the control", p_beats_control !== null && chance(p_beats_control)],
    ["Lift", lift.median !== null && `${percent(lift.median)} (${range})`],
    ["Expected loss", number(expected_loss, 2)],
  ];
}

function surpriseFacts({ p, observed, expected, dispersion }) {
  if (p === null) return [["Newest window", "too little history"]];
  return [
    ["Newest window", `${number(observed)}, with ${number(expected, 3)} expected`],
    ["Chance of one so extreme", chance(p)],
    ["Dispersion", dispersion !== null && number(dispersion, 2)],
  ];
}

export function factsOf({ snapshot, write }, category) {
  const own = (answer) => (category === null ? answer : answer?.[category]);
  const ends = (range, as = write) => range && `${as(range.lower)} to ${as(range.upper)}`;
  const { comparison, surprise, posterior, probabilities = {} } = snapshot;
  const [bootstrap, mean] = [own(snapshot.bootstrap), own(snapshot.mean)];
  const facts = [
    ...(comparison ? comparisonFacts(comparison) : []),
    ...(surprise ? surpriseFacts(surprise) : []),
    ...Object.entries(probabilities).map(([name, p]) => [`Chance of ${words(name)}`, chance(own(p))]),
    ["Verdict", own(snapshot.verdict)],
    ["Anytime-valid interval", ends(own(snapshot.anytime))],
    ["Shortest interval", ends(own(snapshot.hdi))],
    ["Bootstrap interval", bootstrap?.degenerate ? "degenerate" : ends(bootstrap)],
    ["Prediction", ends(own(snapshot.predictive), number)],
    ["Mean", mean !== null && write(mean)],
    ["Evidence", parameters(snapshot.evidence)],
    ["Posterior", [words(posterior.family), parameters(posterior)].filter(Boolean).join(": ")],
    ["Events", whole(snapshot.events)],
    ["Latest event", snapshot.time && new Date(snapshot.time).toLocaleString()],
  ];
  return facts.filter(([, value]) => value);
}
