// Describes and loads the JSON that pg_fastps has put into the page. All times are Unix times in seconds.

/**
 * From a time to just before another.
 * @typedef {[number, number]} Period
 */

/**
 * One row of the advice. The members that have no comment are columns of pg_fast_advice().
 * @typedef {Object} Finding
 * @property {string} severity
 * @property {string} kind
 * @property {?string} object
 * @property {?string} query_id
 * @property {?string} query
 * @property {string} [query_label] stands for the statement if --no-query-text has removed it
 * @property {?string} short_query the statement or its label, on one line and without its select lists
 * @property {?number} calls
 * @property {?number} overflows
 * @property {?number} waited_ms
 * @property {?string} fix
 * @property {?string} facts the part of the advice that says what happened
 * @property {string} remedy the rest of the advice
 * @property {?string} culprit
 * @property {Period[]} periods when it happened; empty if the finding is about the whole report
 * @property {number} seconds the total length of those periods
 * @property {boolean} is_rounded the history has those periods only in steps of several seconds
 */

/**
 * @typedef {Object} ServerEvent
 * @property {number} at
 * @property {number} micros the fraction of that second, which orders its events
 * @property {number} shown_at the nearest second that the report covers
 * @property {string} kind as in pg_fast_events()
 * @property {?string} application
 * @property {?string} role
 * @property {?string} detail
 */

/**
 * One statement, as one application and role ran it in one database.
 * @typedef {Object} Caller
 * @property {number} statement an index into the report's statements
 * @property {?string} application
 * @property {?string} role
 * @property {?string} database
 * @property {?string} query_id
 */

/**
 * @typedef {Object} TreeRow
 * @property {number} depth zero for a process at the head of a queue
 * @property {number} pid zero for a prepared transaction
 * @property {?string} note such as " and 79 more"
 * @property {?string} application
 * @property {?string} role
 * @property {?string} activity
 * @property {?string} waits_for null unless the process was blocked
 * @property {?number} seconds the age of its wait or, if it was not blocked, of its activity
 * @property {?string} query
 * @property {string[]} earlier the earlier statements of its transaction that took locks
 */

/**
 * @typedef {Object} Tree
 * @property {number} since when processes began to wait
 * @property {number} until when they stopped waiting
 * @property {number} at the time that the rows show
 * @property {number} most_waiters
 * @property {TreeRow[]} rows
 * @property {number} omitted_rows
 */

/**
 * An empty report has only the first four members.
 * @typedef {Object} Report
 * @property {?string} cluster_name
 * @property {string} data_directory
 * @property {boolean} lacks_query_text --no-query-text has replaced the statements with labels
 * @property {boolean} is_empty
 * @property {number[]} edges the start of each time step, followed by the end of the last
 * @property {Object<string, Array<?number>>} series a rate or an average for each step; null if it is not known
 * @property {Period[]} gaps in which nothing was sampled
 * @property {boolean} lacks_gaps the shortest gaps are not listed
 * @property {number[][]} cells for each step, triples of an index into callers, an index into waits, and
 *     milliseconds; the index NO_INDEX stands for all that had no room
 * @property {Caller[]} callers
 * @property {string[]} statements
 * @property {string[]} waits
 * @property {Finding[]} findings the worst first
 * @property {number} omitted_findings
 * @property {string[]} blind_spots what the advice could not see
 * @property {ServerEvent[]} events
 * @property {boolean} lacks_events
 * @property {Tree[]} trees
 * @property {number} omitted_trees
 */

const NO_INDEX = -1;

// These characters could reverse the text around them, or control the terminal into which a copied text is pasted.
const CONTROL_CHARACTERS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** @param {string} text */
const printable = (text) => text.replaceAll("\r\n", "\n").replace(CONTROL_CHARACTERS, "?");

/** @type {Report} */
const report = JSON.parse(document.getElementById("data").textContent,
  (key, value) => (typeof value === "string" ? printable(value) : value));

/**
 * Calls visit(caller, wait, ms) for each cell of a step.
 * @param {number} step
 * @param {function(number, number, number): void} visit
 */
function forEachCell(step, visit) {
  const numbers = report.cells[step];
  for (let i = 0; i < numbers.length; i += 3) visit(numbers[i], numbers[i + 1], numbers[i + 2]);
}

/** @param {number} wait */
const waitName = (wait) => (wait === NO_INDEX ? "Other waits" : report.waits[wait]);
