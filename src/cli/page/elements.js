// Makes the small pieces that several sections of the page use. Statements and names come from database users, so
// they are only ever added as text nodes, and never as HTML.

/** @param {string} id */
const byId = (id) => document.getElementById(id);

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/**
 * @param {string} tag
 * @param {Object} properties
 * @param {...?(Node|string)} children a null child is left out
 */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null));
  return node;
}

/** @param {string} text */
const quietNote = (text) => element("p", { className: "quiet" }, text);

/** @param {string} text */
const remark = (text) => element("p", { className: "remark" }, text);

/**
 * @param {string} text
 * @param {string} background as in CSS
 */
function colorLabel(text, background) {
  return element("span", {}, element("span", { className: "swatch", style: `background: ${background}` }), text);
}

/**
 * Shows SQL with a button that copies it.
 * @param {string} sql
 */
function copyableSql(sql) {
  const code = element("code", {}, sql);
  const button = element("button", {}, "Copy");
  button.onclick = () => {
    // Unlike navigator.clipboard, this also works in a page that is served without TLS.
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  return element("div", { className: "statement" }, code, button);
}

/**
 * Shows a statement, and says so if the history has only part of it.
 * @param {string} text
 */
function statementBlock(text) {
  const isLabel = /^\([^()]*\)$/.test(text) && !/^\(\s*select/i.test(text);
  if (isLabel) return element("div", {}, element("code", {}, text));
  let omission = null;
  if (/(select|distinct) \.\.\. from/i.test(text)) omission = "The history had no room for this statement's select list.";
  // A statement that is stored with its constants is cut at 1,024 bytes, without an ellipsis.
  if (new TextEncoder().encode(text).length > 1020) omission = "The history may have only the beginning of this statement.";
  if (text.endsWith(" ...")) omission = "The history has only the beginning of this statement.";
  return element("div", {}, copyableSql(text), omission === null ? null : remark(omission));
}

/**
 * Returns a table of the first rows, and a button that shows the others.
 * @template Item
 * @param {[string, string][]} headers each has a text and a class
 * @param {Item[]} items
 * @param {function(Item): Node} rowOf
 * @param {function(Item[]): string} describeHidden
 * @param {function(Item, Item): number} compare sorts the rows that are shown; by default they keep their order
 */
function expandableTable(headers, items, rowOf, describeHidden, compare = () => 0) {
  const MAX_ROWS = 20;
  const headerCells = headers.map(([text, className]) => element("th", { className, scope: "col" }, text));
  const body = element("tbody", {}, ...items.slice(0, MAX_ROWS).sort(compare).map(rowOf));
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headerCells)), body);
  const hidden = items.slice(MAX_ROWS);
  if (hidden.length === 0) return table;

  const button = element("button", {}, "Show them");
  const note = element("p", { className: "quiet" }, `Not shown: ${describeHidden(hidden)}. `, button);
  button.onclick = () => {
    body.replaceChildren(...[...items].sort(compare).map(rowOf));
    note.remove();
  };
  return element("div", {}, table, note);
}

const NOTHING_SAMPLED = "Nothing was sampled in this period.";

// ---- Colors of wait events ----

const GRAY = "#9aa3ad";

// Each type of wait event has a range of hues. The common events of a type are listed, so that no two of them share
// a color.
const WAIT_TYPES = {
  Lock: { hue: 0, events: ["relation", "transactionid", "tuple", "advisory", "extend", "object"] },
  LWLock: { hue: 262, events: ["lockmanager", "walwrite", "buffercontent", "buffermapping", "walinsert", "procarray"] },
  IO: { hue: 196, events: ["datafileread", "walsync", "walwrite", "datafilewrite", "datafileextend", "buffilewrite"] },
  Client: { hue: 46, events: ["clientread", "clientwrite"] },
  IPC: { hue: 305, events: ["syncrep"] },
  Timeout: { hue: 70, events: ["pgsleep", "vacuumdelay"] },
};
const OTHER_WAIT_TYPE = { hue: 165, events: [] };

// Each shade is an offset from the type's hue, and a lightness.
const SHADES = [[0, 44], [24, 56], [-8, 72], [18, 32], [28, 76], [6, 60], [-10, 28], [12, 84], [30, 42]];

/**
 * The color depends only on the name, so a wait event has the same color in every report.
 * @param {number} wait an index into the report's waits
 */
function waitColor(wait) {
  if (wait === NO_INDEX) return GRAY;
  const name = report.waits[wait];
  if (name === "CPU") return "#2e9e5b";
  const [typeName, event = ""] = name.split(":");
  const type = Object.hasOwn(WAIT_TYPES, typeName) ? WAIT_TYPES[typeName] : OTHER_WAIT_TYPE;
  let shade = type.events.indexOf(event.toLowerCase());
  if (shade === -1) {
    const hash = sum([...name.toLowerCase()].map((letter, i) => letter.codePointAt(0) * (i + 1)));
    shade = type.events.length + (hash % (SHADES.length - type.events.length));
  }
  const [hueOffset, lightness] = SHADES[shade];
  return `hsl(${type.hue + hueOffset}, 72%, ${lightness}%)`;
}
