// The fit, as page_data.py packed it, and plain facts about a node.
function unpacked(key, value) {
  if (value?.base64 === undefined) return value;
  const text = atob(value.base64);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  const numbers = new { 1: Int8Array, 2: Int16Array, 4: Int32Array }[value.width](bytes.buffer);
  return value.parts === 1 ? numbers : Float64Array.from(numbers, (each) => each / value.parts);
}

const data = JSON.parse(document.getElementById("data").textContent, unpacked);
const { nodes, edges } = data;
const everyNode = data.ids.map((_, node) => node);

const nameOf = (node) => (data.names && data.names[node] !== data.ids[node] ? data.names[node] : "");
const isDoubted = (node) => nodes.doubt[node] > data.doubtedFrom;
const isSpurious = (edge) => data.judgesEdges && edges.real[edge] < data.doubtedFrom;
// The fit has seen a node's own label, so its confidence says nothing against a doubt about that.
const leansOnDoubt = (node) => isDoubted(node) && nodes.label[node] === nodes.given[node];
const sureness = (node) => (leansOnDoubt(node) ? 1 - nodes.doubt[node] : nodes.confidence[node]);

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
