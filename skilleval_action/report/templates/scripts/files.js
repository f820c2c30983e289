// Shows a session's files: pictures, tables, Markdown and HTML, each with a way to save it.

const PICTURES = new Set(["png", "jpg", "jpeg", "gif", "webp", "avif", "bmp"]);
const ADDRESS_ATTRIBUTES = /^(href|xlink:href|src|srcset|poster|background|action|formaction)$/;
const CUT_NOTE = /\n\[cut: ([\d,]+) bytes in all\]$/;
const OPEN_FILES = 3;
const MOST_ROWS = 200;
const MOST_COLUMNS = 100;

DOMPurify.addHook("uponSanitizeAttribute", (_, attribute) => {
  const isAddress = ADDRESS_ATTRIBUTES.test(attribute.attrName);
  const isPicture = attribute.attrName === "src" && attribute.attrValue.startsWith("data:image/");
  if (isAddress && !isPicture) attribute.keepAttr = false;
});

const picture = (alt, src) => having(element("img"), { alt, src });
const plainText = (text) => scrollable(element("pre", "", text || "(empty)"));

function sheet(text, delimiter) {
  const { data } = Papa.parse(text, { delimiter, skipEmptyLines: true });
  const rows = data.slice(0, MOST_ROWS + 1).map((cells, at) => {
    const shown = cells.slice(0, MOST_COLUMNS).map((cell) => element(at ? "td" : "th", "", cell));
    return element("tr", "", ...shown);
  });
  const isCut = data.length > rows.length || data.some((cells) => cells.length > MOST_COLUMNS);
  const note = isCut && element("small", "", "Only the start is shown. Save the file for the rest.");
  return scrollable(element("div", "sheet", element("table", "", ...rows), note));
}

// The sanitiser, the empty sandbox and the page's policy each keep a preview from running code.
function preview(name, text) {
  const frame = having(element("iframe"), { title: name });
  frame.setAttribute("sandbox", "");
  frame.srcdoc = DOMPurify.sanitize(text, { WHOLE_DOCUMENT: true, RETURN_TRUSTED_TYPE: true });
  return element("div", "", frame, element("small", "", "Shown without scripts or network."));
}

function textView(name, extension, text) {
  switch (extension) {
    case "csv":
      return sheet(text, "");
    case "tsv":
      return sheet(text, "\t");
    case "md":
    case "markdown":
      return rendered(text);
    case "htm":
    case "html":
      return preview(name, text);
    case "svg":
      return picture(name, `data:image/svg+xml,${encodeURIComponent(text.toWellFormed())}`);
    default:
      return plainText(text);
  }
}

// `stored` is the file's text, perhaps cut short. `base64` holds a binary file that was kept.
function fileView(name, stored, base64, asSource, open) {
  const extension = name.split(".").at(-1).toLowerCase();
  const size = CUT_NOTE.exec(stored)?.[1];
  const text = stored.replace(CUT_NOTE, "");
  const bytes = base64 && fromBase64(base64);
  let view = null;
  if (bytes && PICTURES.has(extension)) view = picture(name, `data:image/${extension};base64,${base64}`);
  else if (text || !size) view = asSource || !text ? plainText(text) : textView(name, extension, text);
  const isWhole = bytes || !size;
  const saveIt = () => save(name.split("/").at(-1), bytes || text);
  const saver = (isWhole || text) && button(isWhole ? "Save" : "Save the start", "small-action", saveIt);
  const about = size && `${size} bytes${isWhole ? "" : ", too large to keep whole in the report"}`;
  const made = fold(element("code", "", name), open, view, element("small", "", saver, about));
  return having(made, { className: "file" });
}

function fileList(title, files, whole, asSource) {
  const entries = Object.entries(files);
  const base64 = new Map(Object.entries(whole));
  const views = entries.map(([name, text]) =>
    fileView(name, text, base64.get(name), asSource, entries.length <= OPEN_FILES),
  );
  return entries.length ? fold(`${title} (${entries.length})`, true, ...views) : null;
}
