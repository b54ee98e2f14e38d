// Building elements. Strings only ever become text.

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** element("p.quiet", { title: "…", onclick }, "text", child). Falsy children are left out. */
export function element(kind, ...content) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (content[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(content.shift())) {
      if (name.startsWith("on")) node[name] = value;
      else if (value !== false) node.setAttribute(name, value);
    }
  }
  return fill(node, ...content);
}

export function fill(node, ...content) {
  node.replaceChildren(...content.flat().filter(Boolean));
  return node;
}

export function svg(tag, attributes, ...content) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const name in attributes) node.setAttribute(name, attributes[name]);
  return fill(node, ...content);
}

export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": true }, svg("use", { href: `static/icons.svg#${name}` }));

export function notice(text, kind = "caution", ...more) {
  return element(`div.notice.${kind}`, kind !== "plain" && icon("warning"), element("span.grow", text), ...more);
}

export function waiting(text) {
  return element("p.row.quiet", element("span.spinner"), text);
}

/** Without a share, it shows only that something is going on. */
export function bar(share) {
  const done = element("i");
  if (share !== undefined) done.style.width = `${100 * share}%`;
  return element(share === undefined ? "div.bar.endless" : "div.bar", done);
}
