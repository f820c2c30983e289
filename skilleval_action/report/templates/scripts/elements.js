// Builds elements. Text from a skill or a model becomes a text node here, never markup.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const having = (made, properties) => Object.assign(made, properties);

// An element that scrolls must take the focus, or a keyboard cannot read all of it.
const scrollable = (made) => having(made, { tabIndex: 0 });

function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? element("code", "", part) : part));
}

function button(text, className, onclick) {
  return having(element("button", className, text), { type: "button", onclick });
}

// `key` lets the focus come back to the same control when its view is drawn again.
function toggle(text, className, key, pressed, onclick) {
  const made = button(text, className, onclick);
  made.dataset.key = key;
  made.setAttribute("aria-pressed", pressed);
  return made;
}

function fold(title, open, ...children) {
  return having(element("details", "", element("summary", "", title), ...children), { open });
}

function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  having(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function fromBase64(text) {
  const decoded = atob(text);
  const bytes = new Uint8Array(decoded.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = decoded.charCodeAt(at);
  return bytes;
}
