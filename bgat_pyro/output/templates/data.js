// The results, as page_data.py packed them, and plain facts about a node.
function unpacked(value) {
  if (value?.base64 === undefined) {
    return value?.constructor === Object ? Object.fromEntries(Object.entries(value).map(([key, each]) => [key, unpacked(each)])) : value;
  }
  const text = atob(value.base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const numbers = new { 1: Int8Array, 2: Int16Array, 4: Int32Array }[value.width](bytes.buffer);
  return value.parts === 1 ? numbers : new Float64Array(numbers).map((each) => each / value.parts);
}

const data = unpacked(JSON.parse(document.getElementById("data").textContent));
const { nodes, edges } = data;
const everyNode = data.ids.map((_, node) => node);

const nameOf = (node) => (data.names && data.names[node] !== data.ids[node] ? data.names[node] : "");
const isSpurious = (edge) => edges.doubted[edge] === 1;

// One node's entries in a table that has the same number for every node.
function rowOf(table, node) {
  const width = table.length / everyNode.length;
  return [...table.subarray(node * width, (node + 1) * width)];
}

// A node's edges, the most attended first. `side` is 0 where the node is the source.
function linksOf(node) {
  const links = [];
  for (let at = edges.ends.indexOf(node); at >= 0; at = edges.ends.indexOf(node, at + 1)) {
    links.push({ other: edges.ends[at ^ 1], edge: at >> 1, side: at & 1, attention: edges.attention?.[at] ?? 0 });
  }
  return links.sort((a, b) => b.attention - a.attention || a.other - b.other);
}
