// The rest of a snapshot, in words.

import { html } from "./dom.js";
import { chance, number, whole } from "./numbers.js";

const SURPRISING = 0.001;
const CONVINCING = 0.95;

const words = (name) => name.replaceAll("_", " ");
const percent = (value) =>
  value === null ? "\u2013" : `${value > 0 ? "+" : ""}${number(100 * value, 3)}%`;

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

export function factsOf({ snapshot, write }, category) {
  const own = (answer) => (category === null ? answer : answer?.[category]);
  const ends = (range) => range && `${write(range.lower)} to ${write(range.upper)}`;
  const { comparison, predictive, surprise, posterior, bootstrap } = snapshot;
  const lift = comparison?.lift;
  const facts = [
    ["Chance of being best", comparison && chance(comparison.p_best)],
    ["Chance of beating control", comparison?.p_beats_control != null && chance(comparison.p_beats_control)],
    ["Lift over control", lift?.lower != null && `${percent(lift.lower)} to ${percent(lift.upper)}`],
    ["Expected loss", comparison && number(comparison.expected_loss, 2)],
    ["Verdict", snapshot.verdict],
    ["Surprise", surprise && parameters(surprise)],
    ...Object.entries(snapshot.probabilities ?? {}).map(([name, value]) => [
      `Chance of \u201c${name}\u201d`,
      chance(own(value)),
    ]),
    ["Anytime-valid interval", ends(own(snapshot.anytime))],
    ["Shortest interval", ends(own(snapshot.hdi))],
    ["Bootstrap interval", bootstrap?.degenerate ? "degenerate" : ends(own(bootstrap))],
    ["Predicted", predictive?.lower != null && `${number(predictive.lower)} to ${number(predictive.upper)}`],
    ["Mean", write(own(snapshot.mean))],
    ["Evidence", parameters(snapshot.evidence)],
    ["Posterior", [words(posterior.family), parameters(posterior)].filter(Boolean).join(": ")],
    ["Events", whole(snapshot.events)],
    ["Latest event", snapshot.time && new Date(snapshot.time).toLocaleString()],
  ];
  return facts.filter(([, value]) => value);
}
