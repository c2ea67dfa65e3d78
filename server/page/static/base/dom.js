// Builds elements. Strings always become text nodes, so a name can never become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** Replaces an element's children. Those that are false, null or undefined are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

/** `tag` may carry classes, as in "p.hint". Attributes may be "onevent" or "--property" too. */
export function html(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.classList.add(...classes);
  return filled(element, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, onclick, kind = "") {
  return html(`button${kind}`, { type: "button", onclick }, label);
}

/** Spares the browser a layout when nothing has changed. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function emptyState(title, ...rest) {
  return html("div.empty", {}, html("h2", {}, title), ...rest);
}

/** Runs `draw` at once, then at most every `milliseconds`, always ending with the newest call. */
export function throttled(milliseconds, draw) {
  let waiting = null;
  let resting = false;
  return function run(...values) {
    waiting = resting ? values : null;
    if (resting) return;
    resting = true;
    setTimeout(() => {
      resting = false;
      if (waiting) run(...waiting);
    }, milliseconds);
    draw(...values);
  };
}
