// Building and updating elements. Strings only ever become text nodes and attributes, never markup.

const SVG_TAGS = new Set(["svg", "path", "line", "text"]);

/** `el("a.link", {href}, "text", child)`. The attributes are optional, and one named `on…` is a listener. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

/** Leaves text that has not changed alone, so that it stays selected. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Gives `parent` one child for each item. `create(item)` returns `[element, update]`, and is called once for a key.
 * So an element outlives each refresh, with its focus and whatever has been typed into it.
 */
function keyedList(parent, keyOf, create) {
  let rows = new Map();
  return (items) => {
    const focused = document.activeElement;
    const next = new Map(items.map((item) => [keyOf(item), rows.get(keyOf(item)) ?? create(item)]));
    for (const [key, [element]] of rows) if (!next.has(key)) element.remove();
    items.forEach((item) => next.get(keyOf(item))[1]?.(item));
    let place = parent.firstChild;
    for (const [element] of next.values()) {
      if (element === place) place = place.nextSibling;
      else parent.insertBefore(element, place);
    }
    if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
    rows = next;
  };
}

/** A heading is `"Name"`, or `"Name.class"` for a column whose cells have that class. */
function table(headings, body) {
  const heading = (text) => {
    const [name, ...classes] = text.split(".");
    return el(["th", ...classes].join("."), { scope: "col" }, name);
  };
  return el("table", el("thead", el("tr", ...headings.map(heading))), body);
}

function panel(title, ...content) {
  return el("section.panel", el("h2", title), ...content);
}

/** A bar with "3 / 8" beside it. Returns `[element, update(used, of)]`, where `of` is null for no bound. */
function meter() {
  const [fill, text] = [el("span.fill"), el("span.figure")];
  const update = (used, of) => {
    fill.style.width = `${of ? Math.min(100, (100 * used) / of) : 0}%`;
    setText(text, `${count(used)} / ${of === null ? "∞" : count(of)}`);
  };
  return [el("span.meter", el("span.track", fill), text), update];
}

/** Shows the worst of a pool's findings in a `.status`. */
function showStatus(element, findings) {
  const [worst] = findings;
  const words = { critical: "In trouble", warning: "Strained", notice: worst?.text };
  element.className = `status ${worst?.severity ?? "healthy"}`;
  setText(element, worst ? words[worst.severity] : "Healthy");
}

let toastTimer;

function toast(text, isError = false) {
  const element = document.querySelector("#toast");
  element.textContent = text;
  element.classList.toggle("failure", isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), isError ? 15_000 : 6_000);
}
