const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

for (const figure of document.querySelectorAll("figure")) {
  const image = figure.querySelector("img");
  for (const link of figure.querySelectorAll("a[download$='.png']")) link.href = image.src;
  image.onclick = () => image.classList.toggle("large");
  figure.querySelector("figcaption").append(made("span", {className: "hint", textContent: "Tap the figure to enlarge it."}));
}

// Sorting. A text is its words and numbers in turn, so that n=32 comes before n=128.
const asNumber = text => Number(text.replace(/ \(.*\)|%/g, "").replace("inf", "Infinity") || NaN);
const sortKey = text => isNaN(asNumber(text))
  ? text.split(/((?<![\w.])-?\d+\.?\d*(?:e-?\d+)?|\d+)/).map((part, at) => at % 2 ? Number(part) : part)
  : ["", asNumber(text)];
function compare(one, other) {
  for (let at = 0; at < Math.min(one.length, other.length); at++) {
    if (one[at] !== other[at]) return at % 2 ? Math.sign(one[at] - other[at]) : one[at].localeCompare(other[at]);
  }
  return one.length - other.length;
}

// Filtering. Each term picks rows by a whole word, or failing that by a part of one.
// Terms that are found in the same columns are alternatives; all others must hold together.
function termsOf(query) {
  const words = query.toLowerCase().replace(/\s*=\s*/g, "=").replace(/(?<![\d.,])(\d{1,3}),(000|999)\b/g, "$1$2").split(/[\s,;]+/).filter(Boolean);
  let name = "";
  return words.map(word => {
    if (/^level=0?\.\d+$/.test(word)) return "level=" + Number((100 * word.slice(6)).toPrecision(10));
    if (word.includes("=")) name = word.slice(0, word.lastIndexOf("=") + 1);
    else if (isNaN(word)) name = "";
    else return name + word;  // as the 64 of n=32,64
    return word;
  });
}
function matches(term, names, texts) {
  const [name, value] = term.includes("=") ? term.split(/=(?!.*=)/) : ["", term];
  const literal = text => text.replace(/[.*+?^$()|[\]{}\\]/g, "\\$&");
  const tiers = text => (isNaN(value) || !value ? ["(?![\\w.])", "", null] : ["(?![\\d.])"])
    .map(end => new RegExp(end === null ? literal(text) : "(?<![\\w.])" + literal(text) + end));
  const [alone, whole] = [tiers(value), tiers(term)];
  for (let tier = 0; tier < alone.length; tier++) {
    const found = texts.map(cells => cells.flatMap((cell, at) => {
      const isNumber = !isNaN(asNumber(cell));
      if (names[at] !== name && (name || !isNumber)) return whole[tier].test(cell) ? [at] : [];
      return (isNumber && !isNaN(asNumber(value)) ? asNumber(cell) === asNumber(value) : alone[tier].test(cell)) ? [at] : [];
    }));
    if (found.some(columns => columns.length)) return found;
  }
  return texts.map(() => []);
}
function kept(query, names, texts, labels) {
  const groups = new Map();
  for (const term of termsOf(query)) {
    let found = matches(term, names, texts);
    // A label counts before a number or a sentence that happens to hold it.
    if (found.some(columns => columns.some(at => at < labels))) found = found.map(columns => columns.filter(at => at < labels));
    const columns = [...new Set(found.flat())].sort();
    const isPhrase = found.some((own, row) => own.some(at => /[ (]/.test(texts[row][at])));
    const key = isPhrase ? columns + (term.includes("=") ? term.split("=")[0] : term) : String(columns);
    groups.set(key, found.map((own, row) => own.length > 0 || groups.get(key)?.[row]));
  }
  return texts.map((_, row) => [...groups.values()].every(group => group[row]));
}

for (const holder of document.querySelectorAll(".table")) {
  const body = holder.querySelector("tbody"), scroll = holder.querySelector(".scroll");
  const rows = [...body.rows], heads = [...holder.querySelectorAll("th")], labels = Number(holder.dataset.labels);
  const names = heads.map(head => head.textContent), texts = rows.map(row => [...row.cells].map(cell => cell.textContent));
  const tools = made("div", {className: "tools"});
  scroll.before(tools);

  if (rows.length > 8) {
    const box = made("input", {type: "search", placeholder: "Filter, as in n=32, normal", ariaLabel: "Filter rows"});
    const count = made("span", {className: "count", ariaLive: "polite", textContent: rows.length + " rows"});
    const lower = some => some.map(text => text.toLowerCase());
    tools.append(box, count);
    box.oninput = () => {
      const shown = kept(box.value, lower(names), texts.map(lower), labels);
      rows.forEach((row, at) => row.hidden = !shown[at]);
      count.textContent = (box.value.trim() ? shown.filter(Boolean).length + " of " : "") + rows.length + " rows";
    };
  }

  function sortsBy(head, textOf) {
    head.tabIndex = 0;
    head.onkeydown = event => event.key === "Enter" && head.click();
    head.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      holder.querySelectorAll("thead th").forEach(other => other.ariaSort = null);
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const places = new Map(rows.map((row, at) => [row, textOf(texts[at])]));
      const keyed = [...body.rows].map(row => [places.get(row) === "", sortKey(places.get(row)), row]);
      keyed.sort((one, other) => one[0] - other[0] || sign * compare(one[1], other[1]));
      body.replaceChildren(...keyed.map(entry => entry[2]));
    };
  }
  heads.forEach((head, column) => sortsBy(head, cells => cells[column]));

  const keyOf = cells => cells.slice(0, labels).map((cell, at) => /^\d+$/.test(cell) ? names[at] + "=" + cell : cell).filter(Boolean).join(", ");
  function addKeys() {
    for (const [row, text] of [[heads[0].parentNode, names.slice(0, labels).join(", ")], ...rows.map((row, at) => [row, keyOf(texts[at])])]) {
      row.prepend(made("th", {className: "key", textContent: text}));
    }
    sortsBy(holder.querySelector("thead .key"), keyOf);
  }
  function holdLabels() {
    const edges = heads.map(head => head.getBoundingClientRect().left - heads[0].getBoundingClientRect().left);
    for (const row of [heads[0].parentNode, ...rows]) {
      [...row.cells].filter(cell => !cell.matches(".key")).slice(0, labels).forEach((cell, at) => {
        cell.classList.add("label");
        cell.style.setProperty("--left", edges[at] + "px");
      });
    }
    const isRoomy = edges[labels] < 0.6 * scroll.clientWidth;
    if (!isRoomy && !holder.querySelector(".key")) addKeys();
    holder.classList.add(isRoomy ? "pinned" : "joined");
  }
  tools.append(made("span", {className: "hint", textContent: "Scroll sideways for more columns \u2192"}));
  let width = 0;
  new ResizeObserver(() => {
    if (width === holder.clientWidth) return;
    width = holder.clientWidth;
    requestAnimationFrame(() => {
      holder.classList.remove("wide", "pinned", "joined");
      scroll.scrollLeft = 0;
      if (scroll.scrollWidth <= scroll.clientWidth) return;
      if (labels) holdLabels();
      holder.classList.toggle("wide", scroll.scrollWidth > scroll.clientWidth);
    });
  }).observe(holder);
}
