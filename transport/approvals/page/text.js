// Draws what outsiders and models wrote. It only ever becomes text nodes, and none of it is left out.

/** Returns an element. A string among its children is text, and a child that is false is skipped. */
export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

// Characters that draw nothing, pass for a space, or change the direction of those around them.
const unseen = /((?:(?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc])+)/u;
const mixedAlphabets = /\p{sc=Latin}[\p{sc=Cyrillic}\p{sc=Greek}]|[\p{sc=Cyrillic}\p{sc=Greek}]\p{sc=Latin}/u;

function spelled(text) {
  const code = (c) => `U+${c.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return text
    .split(unseen)
    .map((piece, i) => (i % 2 ? el("span", { className: "unseen" }, [...piece].map(code).join(" ")) : piece));
}

/** Returns a name or a sentence, to stand among the page's own words. */
export const inline = (text) => el("bdi", {}, spelled(text));

function marked(text, shared) {
  const inShared = new Uint8Array(text.length);
  for (const piece of shared.filter(Boolean)) {
    for (let at = text.indexOf(piece); at >= 0; at = text.indexOf(piece, at + piece.length)) {
      inShared.fill(1, at, at + piece.length);
    }
  }
  const runs = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = inShared.indexOf(1 - inShared[start], start);
    if (end < 0) end = text.length;
    runs.push(el(inShared[start] ? "mark" : "span", {}, spelled(text.slice(start, end))));
  }
  return runs;
}

/** Returns a box of text, with each of shared marked. */
export function box(text, shared) {
  if (text === "") return literal('""', "empty text");
  // An image in base64 would bury all that follows it.
  if (text.length > 2000 && !/[^A-Za-z0-9+/=]/.test(text)) {
    return [
      el("div", { className: "text encoded", tabIndex: 0 }, marked(text, shared)),
      el("p", { className: "soft" }, `${text.length} characters of encoded data, which may hold anything.`),
    ];
  }
  return [
    el("div", { className: "text" }, marked(text, shared)),
    mixedAlphabets.test(text) &&
      el("p", { className: "alarm" }, "A word here mixes alphabets, so it may not be what it looks like."),
  ];
}

function literal(text, kind, shared = []) {
  const element = el("div", { className: "text literal" }, marked(text, shared));
  element.dataset.kind = kind;
  return element;
}

/** Returns a JSON text as names and boxes. */
export function fields(json, shared) {
  // Each string and number gets a tag of its own, since JSON.parse would round numbers, reorder names, and
  // drop a name that is repeated.
  const tagged = () =>
    json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token, at) =>
      token[0] === '"' ? `"s${at}:${token.slice(1)}` : `"n:${token}"`,
    );
  const untagged = (text) => text.slice(text.indexOf(":") + 1);
  const draw = (value, depth) => {
    if (typeof value === "string") {
      return value[0] === "s" ? box(untagged(value), shared) : literal(untagged(value), "number", shared);
    }
    const members = Object.entries(value ?? {});
    if (members.length === 0) return literal(JSON.stringify(value), "");
    if (depth > 32) throw new RangeError("nested too deeply for a browser to lay out");
    return el(
      "dl",
      {},
      members.map(([name, member], i) => [
        el("dt", {}, Array.isArray(value) ? `item ${i + 1}` : inline(untagged(name) || '""')),
        el("dd", {}, draw(member, depth + 1)),
      ]),
    );
  };
  try {
    JSON.parse(json); // only JSON can be tagged
    return draw(JSON.parse(tagged()), 0);
  } catch {
    return box(json, shared);
  }
}

/** Returns an attachment or a held result: as fields if it is JSON, as text if it is UTF-8, or as base64. */
export function part({ argument, content_type: type, content }, shared) {
  const bytes = Uint8Array.from(atob(content), (c) => c.charCodeAt(0));
  let about = `${argument ? `${argument}: ` : ""}${type}, ${bytes.length} bytes`;
  try {
    content = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    about += ", not text, shown as base64";
  }
  return [el("h3", {}, inline(about)), (/json/i.test(type) ? fields : box)(content, shared)];
}
