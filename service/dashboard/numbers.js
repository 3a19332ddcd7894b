// Numbers, as people read them.

const [USUAL_DIGITS, ALL_DIGITS] = [3, 17];
const MOST_TYPED_DIGITS = 9; // a fraction with more was computed, and may be rounded

const formats = new Map(); // making one takes far longer than using it

function withDigits(value, digits) {
  if (value == null) return "–";
  const size = Math.abs(value);
  const notation = size >= 1e15 || (size > 0 && size < 1e-6) ? "scientific" : size >= 1e6 && digits <= 4 ? "compact" : "standard";
  const key = `${notation} ${digits}`;
  // No digit before the point is rounded away.
  const whole = notation === "standard" && { maximumFractionDigits: 0, roundingPriority: "morePrecision" };
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en", { notation, maximumSignificantDigits: digits, ...whole }));
  return formats.get(key).format(value || 0);
}

export const number = (value) => withDigits(value, USUAL_DIGITS);
export const count = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;

// Numbers that are shown together, with enough digits that those that differ look different.
export function numbers(values) {
  const different = new Set(values.map((value) => value ?? null)).size;
  for (let digits = USUAL_DIGITS; ; digits++) {
    const texts = values.map((value) => withDigits(value, digits));
    if (new Set(texts).size === different || digits === ALL_DIGITS) return texts;
  }
}

// Values of one knob that are shown together. Whatever someone may have typed is shown as typed.
export function settings(values, knob) {
  const isComputed = (value) =>
    typeof value === "number" && !knob?.choices && !Number.isInteger(value) && value !== +value.toPrecision(MOST_TYPED_DIGITS);
  if (values.some(isComputed) && values.every((value) => value == null || typeof value === "number")) return numbers(values);
  return values.map((value) => String(value ?? "–"));
}

export const setting = (value, knob) => settings([value], knob)[0];

// Round numbers that span the values, from zero if that is not far.
export function ticksFor(values) {
  let [low, high] = values.reduce(([least, most], value) => [Math.min(least, value), Math.max(most, value)], [Infinity, -Infinity]);
  if (low > high) [low, high] = [0, 0];
  if (low > 0 && low < high / 2) low = 0;
  const margin = high - low > Math.abs(high) / 25 ? 0 : Math.abs(high) / 20 || 1;
  [low, high] = [low && low - margin, high + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 4.001 >= high - low);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
}
