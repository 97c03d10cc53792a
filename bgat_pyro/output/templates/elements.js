// Small pieces of the page. Users' text only ever enters it through text nodes.
const byId = (id) => document.getElementById(id);
const whole = (value) => value.toLocaleString("en");
const percent = (value) => (value < 0 ? "–" : value >= 0.995 ? ">99%" : value < 0.005 ? "<1%" : `${Math.round(100 * value)}%`);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const paragraph = (...parts) => element("p", {}, ...parts);
const subheading = (text) => element("h4", {}, text);
const dot = (colour, className = "dot") => element("span", { className, style: `background: ${colour}` });
const aside = (text) => element("span", { className: "aside" }, text);
const arrow = (side) => (data.directed ? ["→ ", "← "][side] : "");
const listed = (heading, items) =>
  items.length ? [subheading(heading), element("ul", {}, ...items.map((item) => element("li", {}, item)))] : [];

function nodeTitle(node) {
  const id = element("span", { className: nameOf(node) ? "id aside" : "id", style: `--letters: ${data.ids[node].length}` }, data.ids[node]);
  return nameOf(node) ? [nameOf(node), " ", id] : [id];
}

function nodeButton(node, chosen = { node }) {
  const button = element("button", { className: "link node", value: [node, chosen.row].join() }, ...nodeTitle(node));
  button.onclick = () => choose(chosen, button);
  return button;
}

// A column has a `heading`, a `cell` for each item, and perhaps a `className`.
const headingRow = (columns) =>
  element("tr", {}, ...columns.map(({ heading, className = "" }) => element("th", { scope: "col", className }, heading)));

function tableRow(columns, item) {
  const row = element("tr", {}, ...columns.map(({ cell, className = "" }) => element("td", { className }, cell(item))));
  row.onclick = (event) => {
    if (!event.target.closest("button") && getSelection().isCollapsed) row.querySelector("button")?.click();
  };
  return row;
}

// Terms of a log odds as bars, with their `total`. What they leave of it is a term too, so the figures add up as shown.
function termBars(terms, total, totalName, [colourFor, colourAgainst]) {
  const cents = (size) => Math.round(100 * size);
  const shown = terms.map(([name, size]) => [name, cents(size)]).sort((a, b) => b[1] - a[1]);
  shown.push(["everything else", shown.reduce((rest, [, size]) => rest - size, cents(total))]);
  const largest = Math.max(...shown.map(([, size]) => Math.abs(size)), cents(Math.abs(total)), 100);
  const bar = (className) => ([name, size]) => {
    const width = (50 * Math.abs(size)) / largest;
    const style = `left: ${size > 0 ? 50 : 50 - width}%; width: ${width}%; background: ${size > 0 ? colourFor : colourAgainst}`;
    return element("div", { className }, element("span", {}, name),
      element("span", { className: "track" }, element("span", { className: "interval", style })),
      element("span", { className: "number" }, `${size < 0 ? "−" : "+"}${(Math.abs(size) / 100).toFixed(2)}`));
  };
  return [...shown.filter(([, size]) => size).map(bar("score term")), bar("score total")([totalName, cents(total)])];
}
