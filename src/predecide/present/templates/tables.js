const SCREENFUL = 2000; // more rows than this are slow to lay out, so a screen shows them on request
const byName = new Intl.Collator("en", { numeric: true }).compare;
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const count = (rows) => rows.length.toLocaleString("en-US");
const element = (tag, settings) => Object.assign(document.createElement(tag), settings);

// What a cell is sorted by; null, which goes last, if it holds nothing.
function sortKey(cell, isFigure) {
  const text = cell && !cell.matches(".reason") ? (cell.firstChild?.textContent.trim() ?? "") : "";
  if (text === "" || text === "-") return null;
  if (!isFigure) return text;
  const value = parseFloat(text.replace(/^(under|over) |[<>,]/g, "").replace("infinite", "Infinity"));
  const nudge = /^(under|<)/.test(text) ? -1 : Number(/^(over|>)/.test(text));
  return Number.isNaN(value) ? null : nudge ? value + nudge * 1e-12 * Math.abs(value) : value;
}

function enliven(sheet) {
  const body = sheet.querySelector("tbody");
  const headings = [...sheet.querySelectorAll("th")];
  const original = [...body.rows];
  if (original.length < 4) return;
  const texts = new Map(original.map((row) => [row, folded([...row.cells].map((cell) => cell.textContent).join(" "))]));
  const search = element("input", { type: "search", placeholder: "Search the table", ariaLabel: "Search the table", autocomplete: "off" });
  const tally = element("span", { role: "status" });
  const more = element("button", { type: "button", textContent: "Show all rows" });
  let rows = original;

  function tell(found) {
    const wanted = search.value.trim();
    tally.textContent = wanted ? `${count(found)} of ${count(rows)} rows match "${wanted}"` : `${count(rows)} rows`;
    more.hidden = found.length <= SCREENFUL || sheet.matches(".whole");
    more.textContent = `Show all ${count(found)} rows`;
  }

  function refresh() {
    const wanted = folded(search.value).split(/\s+/);
    const found = rows.filter((row) => wanted.every((word) => texts.get(row).includes(word)));
    body.replaceChildren();
    found.forEach((row) => body.append(row));
    sheet.querySelector(".scroll").scrollTop = 0;
    tell(found);
  }

  function sort(heading, place) {
    const order = { ascending: "descending", descending: null }[heading.ariaSort];
    headings.forEach((each) => (each.ariaSort = null));
    heading.ariaSort = order === undefined ? "ascending" : order;
    const isFigure = heading.matches(".figure");
    const sign = heading.ariaSort === "ascending" ? 1 : -1;
    const compare = isFigure ? (a, b) => (a > b) - (a < b) : byName;
    const keyed = original.map((row) => [sortKey(row.cells[place], isFigure), row]);
    if (heading.ariaSort) keyed.sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)));
    rows = keyed.map(([, row]) => row);
    refresh();
  }

  headings.forEach((heading, place) => {
    heading.replaceChildren(element("button", { type: "button", textContent: heading.textContent }));
    heading.addEventListener("click", () => sort(heading, place));
  });
  if (sheet.matches(".short")) return;
  const tools = element("p", { className: "tools" });
  tools.append(search, tally);
  sheet.prepend(tools);
  sheet.append(more);
  search.addEventListener("input", refresh);
  more.addEventListener("click", () => {
    sheet.classList.add("whole");
    more.hidden = true;
  });
  tell(rows);
}

function warnOfHiddenColumns(scroll) {
  const hint = element("p", { className: "hint", textContent: "Scroll sideways for more columns →", hidden: true });
  scroll.before(hint);
  const check = () => (hint.hidden = scroll.scrollWidth <= scroll.clientWidth + 1);
  addEventListener("resize", check);
  check();
}

document.querySelectorAll(".sheet").forEach(enliven);
document.querySelectorAll(".scroll").forEach(warnOfHiddenColumns);
