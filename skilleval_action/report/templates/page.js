"use strict";
// Text from a skill or a model only ever becomes a text node.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const dialog = one("#compare");
const search = one("#search");
const STEP_NAMES = { user: "User", assistant: "Agent" };
const OPEN_FILES = 3;
const loaded = new Promise((done) => document.addEventListener("DOMContentLoaded", done));
let shownLine = null;

function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? element("code", "", part) : part));
}

function button(text, className, pressed, onClick) {
  const made = element("button", className, text);
  made.setAttribute("aria-pressed", pressed);
  made.addEventListener("click", onClick);
  return made;
}

function fold(title, open, ...children) {
  const made = element("details", "", element("summary", "", title), ...children);
  made.open = open;
  return made;
}

async function unpack(group) {
  await loaded;
  const packed = atob(document.getElementById(group.dataset.sessions).textContent);
  const bytes = Uint8Array.from(packed, (character) => character.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(inflated).json();
}

function checkList(data, session, chosen) {
  const items = session.checks.map(({ met, evidence }, index) => {
    const [kind, mark, word] =
      met === null ? ["plain", "–", "not asked"] : met ? ["good", "✓", "met"] : ["bad", "✕", "missed"];
    const icon = element("span", `icon ${kind}`, mark);
    icon.setAttribute("role", "img");
    icon.setAttribute("aria-label", word);
    const because = evidence && element("small", "", ...prose(evidence));
    const text = element("div", "", ...prose(data.checks[index]), because);
    return element("li", index === chosen ? `chosen ${kind}` : "", icon, text);
  });
  return element("ul", "checks", ...items);
}

function step({ kind, tool, command, input, text, denied, reads_skill }) {
  const remark = denied ? " (denied)" : reads_skill ? " (reads the skill)" : "";
  const call = command || input;
  return element(
    "li",
    denied ? "denied" : kind,
    element("b", "", (STEP_NAMES[kind] || tool || "Tool") + remark),
    call && element("pre", "call", call),
    text && element("pre", "", text),
  );
}

function record({ files, steps }) {
  const written = Object.entries(files).map(([name, text]) =>
    fold(element("code", "", name), Object.keys(files).length <= OPEN_FILES, element("pre", "", text || "(empty)")),
  );
  const transcript = element("ol", "steps", ...steps.map(step));
  return element(
    "div",
    "record",
    written.length && fold(`Files written (${written.length})`, true, ...written),
    steps.length && fold(`Transcript (${steps.length})`, true, transcript),
  );
}

function fillPane(pane, data, session, check) {
  const choose = (other) => () => {
    const position = all("button", pane).indexOf(document.activeElement);
    fillPane(pane, data, other, check);
    all("button", pane)[position]?.focus();
  };
  const ofArm = (arm) => data.sessions.filter((each) => each.arm === arm);
  const arms = Object.entries(data.arms)
    .filter(([arm]) => ofArm(arm).length)
    .map(([arm, name]) => button(name, "", arm === session.arm, choose(ofArm(arm)[0])));
  const repeats = ofArm(session.arm).map((each) =>
    button(each.label, `rate ${each.level}`, each === session, choose(each)),
  );
  const invalid = element("p", "invalid", `No gradable answer: ${session.reason}. ${session.detail}`);
  pane.replaceChildren(
    element(
      "div",
      "pickers",
      element("div", "arms", ...arms),
      element("div", "repeats", element("small", "", "Sessions"), ...repeats),
    ),
    session.reason ? invalid : checkList(data, session, check),
    element(
      "div",
      "",
      element("h3", "", "Answer"),
      element("pre", "answer", session.answer || "(none)"),
      element("small", "", session.facts),
    ),
    record(session),
  );
}

async function compare(line) {
  shownLine = line;
  const data = await unpack(line.parentElement);
  if (shownLine !== line) return;
  const check = Number(line.dataset.check);
  const paired = line.dataset.pair.split(" ").filter(Boolean).map((at) => data.sessions[at]);
  const panes = (paired.length ? paired : data.sessions.slice(0, 1)).map((session) => {
    const pane = element("section", "pane");
    fillPane(pane, data, session, check);
    return pane;
  });
  one("#compare-skill").textContent = data.skill;
  one("#compare-title").textContent = `Case ${data.title}`;
  one("#compare-body").replaceChildren(
    fold("Prompt", true, element("pre", "asked", data.prompt)),
    element("div", "panes", ...(panes.length ? panes : ["No session of this case ran."])),
  );
  one("#previous").disabled = !neighbour(-1);
  one("#next").disabled = !neighbour(1);
  if (!dialog.open) dialog.showModal();
  one("#compare-body").scrollTop = 0;
  one("#compare-body").focus();
}

function neighbour(offset) {
  const groups = all(".skill:not([hidden]) .grid tbody:not([hidden])");
  return groups[groups.indexOf(shownLine.parentElement) + offset];
}

function compareNeighbour(offset) {
  const group = neighbour(offset);
  if (group) compare(one("tr", group));
}

function focusNeighbour(offset) {
  const buttons = all(".skill[open]:not([hidden]) .grid tr:not([hidden]) button");
  buttons[Math.max(buttons.indexOf(document.activeElement) + offset, 0)]?.focus();
}

function applyFilters() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const filter = one("[name=filter]:checked").value;
  const active = Boolean(filter || words.length);
  document.body.classList.toggle("filtered", active);
  for (const skill of all(".skill")) {
    const name = one("summary", skill).textContent;
    for (const group of all(".grid tbody", skill)) {
      const [caseLine, ...checkLines] = group.rows;
      const context = `${name} ${caseLine.cells[0].textContent}`;
      const matches = (line) => {
        const text = `${context} ${line.cells[0].textContent}`.toLowerCase();
        const kinds = line.dataset.filters.split(" ");
        return (!filter || kinds.includes(filter)) && words.every((word) => text.includes(word));
      };
      for (const line of checkLines) line.hidden = !matches(line);
      group.hidden = caseLine.hidden = !matches(caseLine) && checkLines.every((line) => line.hidden);
    }
    skill.hidden = active && !one(".grid tbody:not([hidden])", skill);
    if (active && !skill.hidden) skill.open = true;
  }
  one("#no-match").hidden = Boolean(one(".skill:not([hidden])"));
}

function shortcutTarget({ skill, case: id, check }) {
  const group = all(`#${skill} .grid tbody`).find((each) => each.dataset.case === id);
  return one(check ? `[data-check="${check}"]` : "tr", group);
}

document.addEventListener("click", ({ target }) => {
  const line = target.closest(".grid tbody tr");
  const shortcut = target.closest(".shortcuts button");
  const link = target.closest(".results a");
  if (line) compare(line);
  if (shortcut) compare(shortcutTarget(shortcut.dataset));
  if (link) one(link.hash).open = true;
  if (target === dialog || target.id === "close") dialog.close();
  if (target.id === "previous") compareNeighbour(-1);
  if (target.id === "next") compareNeighbour(1);
});

document.addEventListener("keydown", (event) => {
  if (event.target === search || event.ctrlKey || event.metaKey || event.altKey) return;
  const offset = { j: 1, k: -1 }[event.key];
  if (offset) (dialog.open ? compareNeighbour : focusNeighbour)(offset);
  if (event.key === "/" && search && !dialog.open) {
    event.preventDefault();
    search.focus();
  }
});

one(".toolbar")?.addEventListener("input", applyFilters);
