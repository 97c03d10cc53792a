// Which nodes the search box and the filters leave.
const FINDING = [...Object.keys(NO_FILTER), "order"];
// Letters whose plain form Unicode does not give.
const LETTERS = { ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th", ς: "σ" };

// Text without its case, accents and quotation marks, and with one kind of dash.
const plain = (text) => text.replace(/['"`´ʹ-ʿ‘-‟′″]/g, "").normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "")
  .replace(/[\p{Pd}−]/gu, "-").replace(/[øłđðħıßæœþς]/g, (letter) => LETTERS[letter]);

let searchable = null;

// The nodes that hold every word of `text`, in any order, and those among them that are exactly it.
function matching(text) {
  const wanted = plain(text).trim(), words = wanted.split(/[\s,]+/).filter(Boolean);
  if (!words.length) return [everyNode, new Set()];
  searchable ??= everyNode.map((node) => plain(`\n${data.ids[node]}\n${nameOf(node)}\n`));
  const some = everyNode.filter((node) => words.every((word) => searchable[node].includes(word)));
  return [some, new Set(some.filter((node) => searchable[node].includes(`\n${wanted}\n`)))];
}

const passes = (node) =>
  (PAGE.filters[state.filter]?.(node) ?? true) && (state.class === "all" || nodes.label[node] === Number(state.class));

// A filter never hides an exact match, nor every match. `beyond` counts the matches outside it.
let found = everyNode, beyond = { shown: 0, hidden: 0 };
watch(FINDING, () => {
  const [matches, exact] = matching(state.search), searching = matches !== everyNode;
  const kept = matches.filter((node) => passes(node) || exact.has(node));
  found = kept.length || !searching ? kept : matches;
  beyond = { shown: found.filter((node) => !passes(node)).length, hidden: searching ? matches.length - found.length : 0 };
  const sign = { file: 0, up: 1, down: -1 }[state.order], key = PAGE.sortKey;
  if (sign) found.sort((a, b) => (key[a] < 0) - (key[b] < 0) || sign * (key[a] - key[b]));
  if (exact.size) found.sort((a, b) => exact.has(b) - exact.has(a));
});
