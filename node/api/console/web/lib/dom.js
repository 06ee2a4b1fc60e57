// The only way in which the console builds its page. A string is always text.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {{ length: number, [index: number]: Child }} Children */
/** @typedef {{ [name: string]: string | number | boolean | null | undefined | ((event: any) => unknown) }} Attributes */

/**
 * Makes an element. An attribute that is false or missing is left out, and a
 * function under `onNAME` listens for that event.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | null} [attributes]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, children);
}

/**
 * Makes an element of a picture.
 * @param {string} tag
 * @param {Record<string, string | number>} attrs
 * @param {(Element | string)[]} children
 */
export function s(tag, attrs, ...children) {
  const el = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attrs)) el.setAttribute(name, String(value));
  el.append(...children);
  return el;
}

/**
 * Replaces an element's children.
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  /** @param {Child} child */
  const add = (child) => {
    if (child === false || child == null || child === "") return;
    if (child instanceof Node) element.append(child);
    else if (typeof child === "object") Array.from(child).forEach(add);
    else element.append(String(child));
  };
  element.replaceChildren();
  add(children);
  return element;
}

/** @type {WeakMap<Element, Map<string | number, { element: Element, json: string }>>} */
const lists = new WeakMap();

const focusable = "a[href], button, input, select, textarea, summary, [tabindex]";

/**
 * Makes parent's children show the items. An item whose JSON has not changed keeps
 * its element, and with it focus, selection and scroll. A changed one is rendered
 * again; render may update the element that it is given and return that.
 * @template Item
 * @param {Element} parent
 * @param {readonly Item[]} items
 * @param {(item: Item) => string | number} keyOf
 * @param {(item: Item, old?: any) => Element} render
 */
export function keyed(parent, items, keyOf, render) {
  const before = lists.get(parent);
  /** @type {NonNullable<typeof before>} */
  const after = new Map();
  const active = document.activeElement;
  /** @type {Element | undefined} */
  let heir;
  for (const item of items) {
    const key = keyOf(item);
    const json = JSON.stringify(item);
    const old = before?.get(key);
    const element = old && old.json === json ? old.element : render(item, old?.element);
    if (old && old.element !== element && active && old.element.contains(active)) {
      const place = [...old.element.querySelectorAll(focusable)].indexOf(active);
      heir = element.querySelectorAll(focusable)[place] ?? element;
    }
    after.set(key, { element, json });
  }
  const wanted = new Set([...after.values()].map((entry) => entry.element));
  for (const child of [...parent.childNodes]) {
    if (!(child instanceof Element && wanted.has(child))) child.remove();
  }
  let next = parent.firstChild;
  for (const element of wanted) {
    if (element === next) next = element.nextSibling;
    else parent.insertBefore(element, next);
  }
  lists.set(parent, after);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}
