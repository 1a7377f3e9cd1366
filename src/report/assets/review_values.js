// The check of a replacement. It accepts the texts that Field::parse accepts, which --decisions writes
// unchanged. tests/browser/test_review.py compares the two.
const kMaxNumberBytes = 64;
const kMonthNames = "January February March April May June July August September October November December".split(" ");
const kDateFieldPatterns = { Y: "\\d{4}", y: "\\d\\d", M: "\\d\\d", S: "\\d\\d", f: "\\d{1,9}", b: "[A-Za-z]+", B: "[A-Za-z]+", p: "[AaPp][Mm]" };

const escapeRegExp = (text) => text.replaceAll(/[\\^$.*+?()[\]{}|]/g, "\\$&");

// NaN unless `text` is a number with the format's prefix and suffix, or with neither.
function parseNumber(text, { prefix, suffix, decimalMark, unitFactors }) {
  if (new TextEncoder().encode(text).length > kMaxNumberBytes) return NaN;
  const groupMarks = [decimalMark === "." ? "," : ".", " ", "'", "\u00A0", "\u202F", "’"];
  const grouped = groupMarks.map((mark) => `[1-9]\\d{0,2}${mark === "," ? "(?:,\\d\\d)*" : ""}(?:[${mark}]\\d{3})+`).join("|");
  const unsigned = /^\((.*)\)$/.exec(text)?.[1] ?? text.replace(/^[-−+]/, "");
  const match = new RegExp(`^(\\D*?)(?=[${decimalMark}]?\\d)(${grouped}|\\d*)(?:[${decimalMark}](\\d+|$))?(?:[eE]([-+]?\\d{1,3}))?(\\D.*)?$`).exec(unsigned);
  if (!match) return NaN;
  const [, typedPrefix, digits, decimals, exponent = 0, typedSuffix = ""] = match;
  const number = Number(`${digits.replaceAll(/\D/g, "")}.${decimals ?? ""}e${exponent}`);
  const normalize = (affix) => affix.trim().toLowerCase();
  const unit = normalize(typedSuffix);
  if (Object.hasOwn(unitFactors, unit)) return typedPrefix === prefix ? Number((number * unitFactors[unit]).toPrecision(15)) : NaN;
  if (typedSuffix === "" && suffix !== "" && Object.keys(unitFactors).length > 0 && number !== 0) return NaN; // The unit is ambiguous.
  const bareTypedPrefix = /^\p{Sc}-$/u.test(typedPrefix) ? typedPrefix.slice(0, -1) : typedPrefix;
  return typedPrefix + typedSuffix === "" || (normalize(bareTypedPrefix) === normalize(prefix) && unit === normalize(suffix)) ? number : NaN;
}

// `pattern` has the strftime codes of DateFormat.
function isValidDate(text, pattern) {
  const fields = {};
  for (const [token, code] of pattern.matchAll(/%(.)|[^%]+/g)) {
    const match = new RegExp(`^(?:${code ? (kDateFieldPatterns[code] ?? "\\d\\d?") : escapeRegExp(token)})`).exec(text);
    if (!match) return false;
    if (code) fields[code] = match[0];
    text = text.slice(match[0].length);
  }
  const { Y, y, m = 1, d = 1, H = 0, M = 0, S = 0 } = fields;
  const monthName = (fields.b ?? fields.B)?.toLowerCase().replace(/^sept$/, "sep");
  const month = monthName ? kMonthNames.findIndex((name) => [name, name.slice(0, 3)].some((form) => form.toLowerCase() === monthName)) : m - 1;
  const date = new Date(0);
  date.setUTCFullYear(Y ?? (y ? Number(y) + (y < 69 ? 2000 : 1900) : 1970), month, d);
  return text === "" && date.getUTCMonth() === month && H <= 23 && M <= 59 && S <= 60;
}

// Returns why the trimmed `text` cannot be a value of the column, or an empty string if it can.
function checkReplacement(text, { kind, isNumeric, format }) {
  if (text === "") return "Type a value. To leave the cell empty, reject it.";
  if (kind === "boolean" && format.choices.length > 1 && !format.choices.includes(text)) return `Type ${format.choices.join(" or ")}.`;
  if (!isNumeric) return "";
  if (format.datePatterns) return format.datePatterns.some((pattern) => isValidDate(text, pattern)) ? "" : `Type a date or time like ${format.example}.`;
  const number = parseNumber(text, format);
  if (kind === "integer") return Number.isInteger(number) ? "" : `Type a whole number like ${format.example}.`;
  return Number.isFinite(number) ? "" : `Type a number like ${format.example}.`;
}
