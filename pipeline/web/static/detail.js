// The card of the chosen key.

import { bandChart, densityChart, notice } from "./charts.js";
import { byId, keyName, show, terms } from "./dom.js";
import { isShare } from "./estimate.js";
import { factsOf } from "./facts.js";
import { number } from "./numbers.js";

export function drawDetail(estimator, estimate, curves, history, category) {
  byId("detail").hidden = false;
  show(byId("detail-key"), ...keyName([...estimate.values, ...(category === null ? [] : [category])]));
  show(byId("detail-estimate"), estimate.write(estimate.point));
  const level = `${number(100 * estimator.level, 8)}% likely from `;
  show(byId("detail-interval"), (estimate.isBounded ? level : "") + estimate.range);

  const width = byId("density").clientWidth;
  const share = isShare(estimator);
  const tooFew = () => notice("There is nothing to draw until more events come.");
  show(byId("density"), curves ? densityChart(width, curves, estimate, share) : tooFew());
  byId("prior-legend").hidden = !curves?.prior.some((density) => density !== null);
  show(byId("band"), history.length ? bandChart(width, history, share) : tooFew());
  show(byId("facts"), ...terms(factsOf(estimate, category)));
}
