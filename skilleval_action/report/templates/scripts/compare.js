// Draws two sessions of a case or a probe side by side, with the lines that caused the difference.

const STEP_NAMES = { user: "User", assistant: "Agent" };
const SIDES = ["left", "right"];
const loaded = new Promise((done) => document.addEventListener("DOMContentLoaded", done));
const short = (number) => String(Number(number.toFixed(2)));
const earned = ({ weight, met, credit }) => weight * (credit ?? Number(met));

async function unpack(view) {
  await loaded;
  const bytes = fromBase64(document.getElementById(`sessions-${view}`).content.textContent);
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(inflated).json();
}

// The checks with the weights that they had in the score. If none has any, each counts once.
function weighted({ checks, scored }) {
  if (!scored || checks.some(({ weight }) => weight === null)) return null;
  const hasWeight = checks.some(({ met, weight }) => met !== null && weight);
  return checks.map((check) => (hasWeight ? check : { ...check, weight: 1 }));
}

function total(session, checks) {
  const decided = checks.filter(({ met }) => met !== null);
  const sum = (amount) => short(decided.reduce((sum, check) => sum + amount(check), 0));
  const reason = decided.some(({ hard, met }) => hard && !met)
    ? "a required check was missed"
    : `${sum(earned)} of ${sum(({ weight }) => weight)} points`;
  return element("p", "total", `Score ${session.label}: ${reason}`);
}

function checkList(data, session, chosen, work) {
  const weights = weighted(session);
  const items = session.checks.map((check, index) => {
    const { met, evidence, hard } = check;
    const [kind, mark, word] =
      met === null ? ["plain", "–", "not asked"] : met ? ["good", "✓", "met"] : ["bad", "✕", "missed"];
    const icon = element("span", `icon ${kind}`, mark);
    icon.setAttribute("role", "img");
    icon.setAttribute("aria-label", word);
    const quoted = work.reduce((found, root) => found ?? markEvidence(root, check, index + 1), null);
    const text = element(
      "div",
      "",
      element("p", "", ...prose(`${index + 1}. ${data.checks[index] ?? ""}`)),
      evidence && element("small", "", ...prose(evidence)),
      quoted && button("Show in place", "small-action", () => reveal(quoted)),
      ...disputeControls(data, session, index),
    );
    const points = weights && met !== null && `${short(earned(weights[index]))} of ${short(weights[index].weight)}`;
    const worth = points && element("small", "points", points, hard && element("small", "", "required"));
    return element("li", index + 1 === chosen ? `chosen ${kind}` : "", icon, text, worth);
  });
  return element("div", "", element("ul", "checks", ...items), weights && total(session, weights));
}

function reveal(target) {
  for (let at = target; at; at = at.parentElement.closest("details")) {
    if (at.matches("details")) at.open = true;
  }
  target.focus();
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

function pane(data, session, state) {
  const asSource = state.has("source");
  const text = session.answer || "(none)";
  const answer = asSource ? element("pre", "", text) : rendered(text);
  answer.classList.add("answer");
  const files = fileList("Files written", session.files, session.binary_files, asSource);
  const work = [answer, ...(files ? all(".markdown, .file > pre", files) : [])];
  const transcript = element("ol", "steps", ...session.steps.map(step));
  return element(
    "section",
    "pane",
    session.reason
      ? element("p", "invalid", `No gradable answer: ${session.reason}. ${session.detail}`)
      : checkList(data, session, Number(state.get("check")), work),
    element("div", "", element("h3", "", "Answer"), answer, element("small", "", session.facts)),
    element("div", "record", files, session.steps.length && fold(`Transcript (${session.steps.length})`, true, transcript)),
  );
}

function pickers(data, session, side) {
  const choose = (other) => () => go({ [side]: data.sessions.indexOf(other) + 1 });
  const ofArm = (arm) => data.sessions.filter((each) => each.arm === arm);
  const arms = Object.entries(data.arms)
    .filter(([arm]) => ofArm(arm).length)
    .map(([arm, name]) => toggle(name, "pill", `${side} ${arm}`, arm === session.arm, choose(ofArm(arm)[0])));
  const repeats = ofArm(session.arm).map((each, at) =>
    toggle(each.label, `rate ${each.level}`, `${side} ${at}`, each === session, choose(each)),
  );
  return element(
    "div",
    "pickers",
    element("div", "arms", ...arms),
    element("div", "repeats", element("small", "", "Sessions"), ...repeats),
  );
}

// The probed rules and the blamed lines that belong beside a view's answers.
function causes(group) {
  const rules = all("template", group).concat(all(`[data-case="${group.id}"] template`));
  const blame = group.dataset.blame && one(`#${group.dataset.blame} .blame`);
  return [...rules.map(({ content }) => content), blame].filter(Boolean).map((each) => each.cloneNode(true));
}

function options(state, panes) {
  const flag = (text, name, pressed) =>
    toggle(text, "pill", name, pressed, () => go({ [name]: state.has(name) ? null : 1 }));
  const marking = panes.length > 1 && !state.has("unmarked");
  const isMarked = marking && markDifferences(panes.map((each) => one(".answer", each)));
  return element(
    "div",
    "options",
    flag("Source", "source", state.has("source")),
    panes.length > 1 && flag("Mark differences", "unmarked", marking),
    marking && !isMarked && element("small", "", "These answers differ too much to mark."),
    having(element("a"), { href: "#view=verdicts" }),
  );
}

function comparison(data, group, line, state) {
  const usual = line.dataset.pair.split(" ").filter(Boolean).map((at) => data.sessions[at]);
  // A lone session stands beside nothing. Of several, any two can be compared.
  if (!usual.length) usual.push(data.sessions[0]);
  if (usual.length < 2) usual.push(data.sessions.find((each) => each !== usual[0]));
  const shown = SIDES.map((side, at) => data.sessions[state.get(side) - 1] ?? usual[at]).filter(Boolean);
  const prompt = fold("Prompt", true, scrollable(element("pre", "asked", data.prompt)));
  const given = fileList("Files given", data.given, {}, true);
  const context = element("div", "context", element("div", "record", prompt, given), ...causes(group));
  if (!shown.length) return [context, element("p", "export", "No session ran.")];
  const panes = shown.map((session) => pane(data, session, state));
  const bars = shown.map((session, at) => pickers(data, session, SIDES[at]));
  // A phone has room for one side, and switches to the other in place.
  const current = state.get("side") === "left" ? 0 : shown.length - 1;
  for (const each of [panes[1 - current], bars[1 - current]]) each?.classList.add("other-side");
  const sides = shown.map(({ arm, label }, at) =>
    toggle(`${data.arms[arm]}: ${label}`, "pill", SIDES[at], at === current, () => go({ side: SIDES[at] })),
  );
  return [
    context,
    options(state, panes),
    element("div", "bar", shown.length > 1 && element("div", "sides", ...sides), ...bars),
    element("div", "panes", ...panes),
  ];
}
