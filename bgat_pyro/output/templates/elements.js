// Small pieces of the page. Users' text only ever enters it through text nodes.
const byId = (id) => document.getElementById(id);
const whole = (value) => value.toLocaleString("en");
const percent = (value) => (value < 0 ? "–" : value >= 0.995 ? ">99%" : value < 0.005 ? "<1%" : `${Math.round(100 * value)}%`);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const dot = (colour, className = "dot") => element("span", { className, style: `background: ${colour}` });
const aside = (text) => element("span", { className: "aside" }, text);
const classTag = (code) => (code < 0 ? "–" : element("span", { className: "tag" }, dot(data.colours[code]), data.classes[code]));
const nodeTitle = (node) => (nameOf(node) ? [nameOf(node), " ", aside(data.ids[node])] : [data.ids[node]]);

function nodeButton(node, chosen = { node }) {
  const button = element("button", { className: "link node" }, ...nodeTitle(node));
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
