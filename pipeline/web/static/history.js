// What each key's estimate has been while it was on the page.

const MOST_KEYS = 500;
const MOST_MOMENTS = 600;
const histories = new Map();

export function remember(scope, estimate) {
  const name = JSON.stringify([scope, estimate.id]);
  let history = histories.get(name) ?? [];
  if (estimate.isBounded) {
    const { lower, upper, point } = estimate;
    history.push({ time: Date.now() / 1000, lower, upper, point: point ?? (lower + upper) / 2 });
  }
  if (history.length > MOST_MOMENTS) history = history.filter((_, index) => index % 2 === 0);
  // A Map keeps the order of insertion, so its first key is the one seen longest ago.
  histories.delete(name);
  histories.set(name, history);
  if (histories.size > MOST_KEYS) histories.delete(histories.keys().next().value);
  return history;
}
