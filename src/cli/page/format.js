// Writes numbers, durations and times for people.

const wholeNumberFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const smallNumberFormat = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @param {number} number */
const formatNumber = (number) => (number >= 100 ? wholeNumberFormat : smallNumberFormat).format(number);

/**
 * Returns a text such as "1 error" or "106,652 errors".
 * @param {number} count
 * @param {string} noun
 * @param {string} plural
 */
const countOf = (count, noun, plural = `${noun}s`) => `${formatNumber(count)} ${count === 1 ? noun : plural}`;

/**
 * Returns a text such as "8.0 s" or "1,250 s", for a time that is summed over processes.
 * @param {number} seconds
 */
function formatSeconds(seconds) {
  if (seconds > 0 && seconds < 0.05) return "< 0.1 s";
  return seconds < 9.95 ? `${seconds.toFixed(1)} s` : `${wholeNumberFormat.format(seconds)} s`;
}

/**
 * Returns a text such as "8 s", "3 min 20 s" or "2 d 4 h", for a time by the clock.
 * @param {number} seconds a whole number
 */
function formatDuration(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const index = units.findIndex(([, length]) => seconds >= length);
  if (index === -1 || index === units.length - 1) return `${seconds} s`;
  const [[unit, length], [smallerUnit, smallerLength]] = units.slice(index);
  const rest = Math.floor((seconds % length) / smallerLength);
  return `${Math.floor(seconds / length)} ${unit}` + (rest > 0 ? ` ${rest} ${smallerUnit}` : "");
}

/** @param {string} text */
const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// ---- Times ----

/**
 * Returns the seconds by which a time zone is ahead of UTC.
 * @param {number} time
 * @param {boolean} isLocal the browser's time zone, instead of UTC
 */
const zoneOffset = (time, isLocal = view.usesLocalTime) =>
  isLocal ? -new Date(time * 1000).getTimezoneOffset() * 60 : 0;

/**
 * Returns a text such as "UTC" or "+01:00".
 * @param {number} time
 * @param {boolean} isLocal
 */
function zoneName(time, isLocal = view.usesLocalTime) {
  const offset = zoneOffset(time, isLocal);
  if (offset === 0) return "UTC";
  const hoursAndMinutes = toIsoTime(Math.abs(offset)).slice(11, 16);
  return `${offset < 0 ? "-" : "+"}${hoursAndMinutes}`;
}

/**
 * Returns texts such as "2026-03-01" and "03:12:45".
 * @param {number} time
 * @param {boolean} isLocal
 */
function dateAndClock(time, isLocal = view.usesLocalTime) {
  const [date, clock] = toIsoTime(time + zoneOffset(time, isLocal)).replace("Z", "").split("T");
  return { date, clock };
}

/**
 * Returns a text such as "2026-03-01 03:12:45 UTC".
 * @param {number} time
 * @param {boolean} isLocal
 */
function formatTime(time, isLocal = view.usesLocalTime) {
  const { date, clock } = dateAndClock(time, isLocal);
  return `${date} ${clock} ${zoneName(time, isLocal)}`;
}

/**
 * Returns a text such as "2026-03-01 03:12:45 to 03:13:10 UTC".
 * @param {number} since
 * @param {number} until
 * @param {boolean} isLocal
 */
function formatPeriod(since, until, isLocal = view.usesLocalTime) {
  const zone = zoneName(until, isLocal);
  if (zoneName(since, isLocal) !== zone) return `${formatTime(since, isLocal)} to ${formatTime(until, isLocal)}`;
  const start = dateAndClock(since, isLocal);
  const end = dateAndClock(until, isLocal);
  const endText = end.date === start.date ? end.clock : `${end.date} ${end.clock}`;
  return `${start.date} ${start.clock} to ${endText} ${zone}`;
}

/**
 * Like formatPeriod(), but a single second is written as one time.
 * @param {number} since
 * @param {number} until
 */
const formatPeriodOrSecond = (since, until) => (until - since <= 1 ? formatTime(since) : formatPeriod(since, until));
