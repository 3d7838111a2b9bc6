// How numbers are written, and where an axis puts its ticks.

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const whole = (value) => Math.round(value).toLocaleString("en");
export const brief = (value) => (value < 10_000 ? whole(value) : compact.format(value));
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  const [unit, size] = units.find(([, each]) => seconds >= each) ?? ["s", 1];
  return `${number(seconds / size, 2)} ${unit}`;
}

export function number(value, digits = 4) {
  if (value === null || value === undefined) return "\u2013";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return value.toExponential(digits - 1);
  if (size >= 10 ** digits) return whole(value);
  return value.toLocaleString("en", { maximumSignificantDigits: digits });
}

/** A chance that is not certain never reads as 0% or 100%. */
export function chance(value) {
  if (value === null || value === undefined) return "\u2013";
  if (value > 0.999) return ">99.9%";
  return value < 0.001 ? "<0.1%" : `${(100 * value).toFixed(1)}%`;
}

/** Writes a value down to the decimal place of `resolution`. */
export function written(value, resolution, isShare) {
  if (value === null || value === undefined) return "\u2013";
  const [factor, unit] = isShare ? [100, "%"] : [1, ""];
  const scaled = value * factor;
  const place = Math.floor(Math.log10(resolution * factor) + 1e-9);
  if (!Number.isFinite(place)) return number(scaled) + unit;
  const magnitude = Math.floor(Math.log10(Math.abs(scaled)));
  if (scaled && (magnitude < -5 || magnitude > 11)) {
    return scaled.toExponential(clamp(magnitude - place, 0, 15)) + unit;
  }
  const decimals = scaled ? clamp(-place, 0, 15) : clamp(-place, 0, 2);
  const options = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return scaled.toLocaleString("en", options) + unit;
}

/** Round ticks that enclose `low` and `high`, about `count` steps apart. */
export function axis(low, high, count) {
  const span = high - low || Math.abs(high) || 1;
  const power = 10 ** Math.floor(Math.log10(span / count));
  const step = power * [1, 2, 5, 10, 20].find((times) => span / (times * power) <= count);
  const first = Math.floor(low / step);
  const steps = clamp(Math.ceil(high / step) - first, 1, count + 2);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
  return { low: ticks[0], high: ticks.at(-1), step, ticks };
}

export const scale = (low, high, start, end) => (value) =>
  start + ((clamp(value, low, high) - low) / (high - low)) * (end - start);
