// Renders an answer, and marks in it what differs from another and what the judge quoted.

// Links and pictures stay as the model typed them, so that none hides or loads an address.
const markdown = markdownit({ breaks: true }).disable(["link", "image", "autolink", "reference"]);
const DIFF_LIMITS = { maxEditLength: 4000, timeout: 1000 };
const FEWEST_SHARED_WORDS = 3;
const SHORTEST_QUOTATION = 8;

function rendered(text) {
  const clean = DOMPurify.sanitize(markdown.render(text), { RETURN_DOM_FRAGMENT: true });
  return element("div", "markdown", clean);
}

// Wraps sorted, disjoint [start, end) ranges of an element's text, and returns the new marks.
function markRanges(root, ranges, className) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const marks = [];
  let offset = 0;
  let next = 0;
  for (const node of nodes) {
    const text = node.data;
    const pieces = document.createDocumentFragment();
    let done = 0;
    while (next < ranges.length && ranges[next][0] < offset + text.length) {
      const [start, end] = ranges[next].map((at) => Math.max(at - offset, 0));
      if (text.slice(start, end).trim()) {
        marks.push(element("mark", className, text.slice(start, end)));
        pieces.append(text.slice(done, start), marks.at(-1));
        done = end;
      }
      if (end > text.length) break;
      next++;
    }
    if (done) node.replaceWith(pieces, text.slice(done));
    offset += text.length;
  }
  return marks;
}

// Marks the words that only one side has. Returns false if the two are too unlike to tell.
function markDifferences(sides) {
  const words = sides.map((side) => [...side.textContent.matchAll(/\S+/g)]);
  const parts = Diff.diffArrays(...words.map((found) => found.map(([word]) => word)), DIFF_LIMITS);
  if (!parts) return false;
  sides.forEach((side, which) => {
    const ranges = [];
    let at = 0;
    let lastMarked = -Infinity;
    for (const { added, removed, count } of parts) {
      if (which ? removed : added) continue;
      if (added || removed) {
        const [first, last] = [words[which][at], words[which][at + count - 1]];
        // A stray "the" that both sides have would break a rewritten sentence into shreds.
        const start = at - lastMarked < FEWEST_SHARED_WORDS ? ranges.pop()[0] : first.index;
        ranges.push([start, last.index + last[0].length]);
        lastMarked = at + count;
      }
      at += count;
    }
    markRanges(side, ranges, "differs");
  });
  return true;
}

// Marks where a verdict's evidence stands, whatever its punctuation. Returns the first mark.
function markEvidence(root, { met, evidence }, number) {
  const quoted = [...evidence.matchAll(/["“]([^"“”]+)["”]|`([^`]+)`|(?<!\w)['‘](.+?)['’](?!\w)/g)];
  const candidates = [evidence, ...quoted.map((found) => found[1] ?? found[2] ?? found[3])];
  for (const candidate of candidates.flatMap((text) => text.split(/…|\.\.\./))) {
    const words = candidate.match(/[\p{L}\p{N}]+/gu)?.slice(0, 200) ?? [];
    if (words.join("").length < SHORTEST_QUOTATION) continue;
    const found = new RegExp(words.join("[^\\p{L}\\p{N}]+"), "iu").exec(root.textContent);
    if (!found) continue;
    const range = [found.index, found.index + found[0].length];
    const marks = markRanges(root, [range], `evidence ${met ? "good" : "bad"}`);
    marks.at(-1).dataset.check = number;
    return having(marks[0], { tabIndex: -1 });
  }
  return null;
}
