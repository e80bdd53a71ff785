// Building elements, and changing the page without disturbing focus, selection or scrolling.
// Text only ever becomes text nodes and attribute values. Nothing here parses markup.

const SVG_TAGS = new Set(["svg", "path", "line", "circle", "rect"]);
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** With what would be invisible, or would turn the text around, spelled out. */
export const visible = (text) =>
  String(text).replace(CONTROLS, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);

const isShown = (value) => value !== null && value !== undefined && value !== false && value !== "";

/** `h("p.note", {title: "..."}, "text", [more])`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes).filter(([, value]) => isShown(value))) {
    if (name === "style") element.style.cssText = value;
    else if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, visible(value));
  }
  element.append(...children.flat(Infinity).filter(isShown).map((each) => (each instanceof Node ? each : visible(each))));
  return element;
}

/** Makes the children of `parent` like `wanted`. One with an id keeps its element when others come and go. */
export function update(parent, wanted) {
  const ids = new Set(wanted.map((each) => each.id));
  for (const old of [...parent.children]) if (old.id && !ids.has(old.id)) old.remove();
  wanted.forEach((fresh, place) => {
    const old = parent.childNodes[place];
    if (old?.nodeName !== fresh.nodeName || old.id !== fresh.id) parent.insertBefore(fresh, old ?? null);
    else if (old instanceof Element) updateElement(old, fresh);
    else if (old.data !== fresh.data) old.data = fresh.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function updateElement(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // What is open is the user's choice.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  update(old, [...fresh.childNodes]);
}
