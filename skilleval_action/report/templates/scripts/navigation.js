// The address after `#` holds all that is shown, so links, Reload, Back and Forward work.

const dialog = one("#compare");
const body = one("#compare-body");
const search = one("#search");
const CLOSED = { view: null, check: null, left: null, right: null, side: null };
const currentState = () => new URLSearchParams(location.hash.slice(1));
let shownLine = null;
let shownFilter = " ";
let shownSkill = null;

function go(changes, replace = false) {
  const state = currentState();
  for (const [name, value] of Object.entries(changes)) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  if (`${state}` !== `${currentState()}`) history[replace ? "replaceState" : "pushState"](null, "", `#${state}`);
  show();
}

function follow(link) {
  const wanted = Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
  if (wanted.skill) shownSkill = null;
  // A link to a skill lifts the filter, which might be hiding it.
  go({ ...CLOSED, ...(wanted.skill && { q: null, show: null }), ...wanted });
}

function show() {
  const state = currentState();
  showFilter(state.get("q") ?? "", state.get("show") ?? "");
  const skill = all(".skill").find(({ id }) => id === state.get("skill"));
  if (skill && skill !== shownSkill) {
    skill.open = true;
    skill.scrollIntoView();
    one("summary", skill).focus();
  }
  shownSkill = skill;
  const group = all("[data-view]").find(({ id }) => id === state.get("view"));
  if (group) showComparison(group, state);
  else if (state.get("view") === "verdicts") showDialog(null, "", "Your verdicts", [verdictsView()]);
  else closeDialog();
}

async function showComparison(group, state) {
  const data = await unpack(group.id);
  if (`${state}` !== `${currentState()}`) return;
  const line = [...group.rows].find((row) => row.dataset.check === state.get("check")) ?? group.rows[0];
  showDialog(line, data.skill, data.title, comparison(data, group, line, state));
}

function showDialog(line, skill, title, content) {
  const isSame = dialog.open && line === shownLine;
  const [focused, top] = [document.activeElement, body.scrollTop];
  shownLine = line;
  one("#compare-skill").textContent = skill;
  one("#compare-title").textContent = title;
  one("#previous").hidden = one("#next").hidden = !line;
  body.replaceChildren(...content);
  showDisputeCount();
  if (!dialog.open) dialog.showModal();
  body.scrollTop = isSame ? top : 0;
  if (line && focused.matches("#previous, #next")) return;
  const again = isSame && all("[data-key]", body).find(({ dataset }) => dataset.key === focused.dataset.key);
  (again || body).focus({ preventScroll: true });
}

function closeDialog() {
  if (!body.childElementCount) return;
  dialog.close();
  body.replaceChildren();
  // Where the dialog was opened by an address, or moved on, the focus has nowhere to return to.
  const opener = document.activeElement.closest("main a");
  const isOpener = opener && new URLSearchParams(opener.hash.slice(1)).get("view") === shownLine?.parentElement.id;
  if (shownLine && !isOpener) reveal(one("a", shownLine));
}

function showFilter(query, filter) {
  if (!search || `${filter} ${query}` === shownFilter) return;
  shownFilter = `${filter} ${query}`;
  if (search.value !== query) search.value = query;
  const choice = all("[name=filter]").find(({ value }) => value === filter) ?? one("[name=filter]");
  choice.checked = true;
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const active = Boolean(choice.value || words.length);
  let matching = 0;
  for (const skill of all(".skill")) {
    const name = one("summary", skill).textContent;
    for (const group of all(".grid tbody", skill)) {
      const [caseLine, ...checkLines] = group.rows;
      const context = `${name} ${caseLine.cells[0].textContent}`;
      for (const line of group.rows) {
        const text = `${context} ${line.cells[0].textContent}`.toLowerCase();
        const isKind = !choice.value || line.dataset.filters.split(" ").includes(choice.value);
        const matches = isKind && words.every((word) => text.includes(word));
        matching += matches;
        line.hidden = !matches && !line.matches(".broke");
      }
      group.hidden = caseLine.hidden &&= checkLines.every((line) => line.hidden);
    }
    const hasLines = one(".grid tbody:not([hidden])", skill);
    skill.hidden = active && !hasLines && !skill.matches(".troubled");
    if (active && hasLines) skill.open = true;
  }
  const found = matching ? `${matching} matching line${matching > 1 ? "s" : ""}.` : "No case or check matches.";
  one("#matches").textContent = active ? `${found}${one(".broke") ? " What broke stays in sight." : ""}` : "";
}

// The item after or before `current`, going round at either end.
function neighbour(items, current, offset) {
  const at = items.indexOf(current);
  return items.at(at < 0 ? Math.min(offset, 0) : (at + offset) % items.length);
}

function compareNeighbour(offset) {
  const groups = all("[data-view]").filter((group) => !group.closest("[hidden]"));
  const current = groups.find(({ id }) => id === currentState().get("view"));
  const group = shownLine && neighbour(groups, current, offset);
  if (group) go({ ...CLOSED, view: group.id });
}

function focusNeighbour(offset, selector = "[data-view] a") {
  const links = all(selector).filter((link) => !link.closest("[hidden]"));
  const link = neighbour(links, document.activeElement, offset);
  if (link) reveal(link);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const link = target.closest('a[href^="#"]') ?? target.closest("[data-view] tr")?.querySelector("a");
  if (link) {
    event.preventDefault();
    follow(link);
  }
  if (target === dialog || target.id === "close") go(CLOSED);
  if (target.id === "previous") compareNeighbour(-1);
  if (target.id === "next") compareNeighbour(1);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const offset = { j: 1, k: -1 }[key];
  if (target === search) {
    if (!["Enter", "ArrowDown", "Escape"].includes(key)) return;
    if (key === "Escape") go({ q: null });
    focusNeighbour(1, ".grid a");
  } else if (target.matches(".note")) {
    if (!["Enter", "Escape"].includes(key)) return;
    target.previousElementSibling.focus();
  } else if (key === "Escape" && dialog.open) go(CLOSED);
  else if (offset) (dialog.open ? compareNeighbour : focusNeighbour)(offset);
  else if (key === "/" && search && !dialog.open) search.focus();
  else return;
  event.preventDefault();
});

// Typing a word is one step in the history, not one for each letter.
one(".toolbar")?.addEventListener("input", ({ target }) => {
  const isMoreTyping = target === search && currentState().has("q");
  go({ q: search.value, show: one("[name=filter]:checked").value, skill: null }, isMoreTyping);
});
dialog.addEventListener("cancel", () => go(CLOSED));
window.addEventListener("hashchange", show);
showDisputeCount();
show();
