// The verdicts that a reader marks as wrong, and their export for `skilleval grade --verdicts`.

const VERDICTS_FILE = "verdicts.txt";
const STORAGE_KEY = `skilleval verdicts ${one("main").dataset.report}`;
const disputes = new Map(storedDisputes());

// Some viewers forbid storage. The marks then last until the page is closed.
function storedDisputes() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? [];
  } catch {
    return [];
  }
}

function storeDisputes() {
  showDisputeCount();
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify([...disputes]));
  } catch {
    // See storedDisputes.
  }
}

function showDisputeCount() {
  for (const link of all('a[href="#view=verdicts"]')) {
    link.hidden = !disputes.size;
    link.textContent = `Export your verdicts (${disputes.size})`;
  }
}

function disputeControls(data, session, index) {
  const id = session.answer_id;
  if (!/^[0-9a-f]+$/.test(id) || session.checks[index].met === null) return [];
  const key = `${id} ${index}`;
  const about = { id, number: index + 1, path: data.path, title: data.title, check: data.checks[index] };
  const note = having(element("input", "note"), { placeholder: "Why? (optional)" });
  note.setAttribute("aria-label", "Why the verdict is wrong");
  const mark = toggle("", "small-action", key, false, () => {
    if (!disputes.delete(key)) disputes.set(key, { ...about, note: note.value });
    storeDisputes();
    show();
    if (!note.hidden) note.focus();
  });
  function show() {
    note.hidden = !disputes.has(key);
    mark.textContent = note.hidden ? "Mark as wrong" : "Marked as wrong";
    mark.setAttribute("aria-pressed", !note.hidden);
  }
  note.value = disputes.get(key)?.note ?? "";
  note.oninput = () => {
    disputes.set(key, { ...about, note: note.value });
    storeDisputes();
  };
  show();
  return [mark, note];
}

function verdictsText() {
  const comment = (text) => `# ${text.replace(/[\s\p{Cc}]+/gu, " ").trim()}\n`;
  const byAnswer = new Map();
  for (const each of disputes.values()) byAnswer.set(each.id, [...(byAnswer.get(each.id) ?? []), each]);
  const blocks = [...byAnswer].map(([id, marked]) => {
    marked.sort((a, b) => a.number - b.number);
    const notes = marked.map(({ number, check, note }) => comment(`${number}. ${check}${note && `: ${note}`}`));
    const heading = comment(`${marked[0].path}, ${marked[0].title}`);
    return `${heading}${notes.join("")}${id}=${marked.map(({ number }) => number)}\n`;
  });
  return blocks.join("\n");
}

function verdictsView() {
  if (!disputes.size) return element("p", "export", "No verdict is marked as wrong in this browser.");
  const quote = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const paths = new Set([...disputes.values()].map(({ path }) => quote(path.replace(/^-/, "./-"))));
  return element(
    "div",
    "export",
    plainText(verdictsText()),
    button(`Save ${VERDICTS_FILE}`, "pill", () => save(VERDICTS_FILE, verdictsText())),
    element("p", "", "Record them where these sessions are stored, with the run's agent, models and cache:"),
    plainText(`skilleval grade ${[...paths].join(" ")} --verdicts ${VERDICTS_FILE}`),
  );
}
