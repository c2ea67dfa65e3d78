// Shows the view that the address names. Each view is built on its first visit, and then kept.

import { keepConnected } from "./base/connection.js";
import { acceptDrops } from "./base/files.js";
import { catalogView } from "./views/catalog.js";
import { liveView } from "./views/live.js";
import { templatesView } from "./views/templates.js";

const builders = new Map(
  Object.entries({ live: liveView, catalog: catalogView, templates: templatesView }),
);
const views = new Map();
let current;

function route() {
  const [asked, detail] = location.hash.slice(1).split("/");
  const name = builders.has(asked) ? asked : "live";
  if (!views.has(name)) views.set(name, builders.get(name)());
  current?.leave?.();
  current = views.get(name);
  document.querySelector("main").replaceChildren(current.element);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Shapestream`;
  }
  current.enter(detail);
}

addEventListener("hashchange", route);
acceptDrops((files) => current.drop(files));
keepConnected();
route();
