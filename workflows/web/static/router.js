// Every view has an address. A page is an async function from a context to an element.

import { ask } from "./api.js";
import { failure, empty, toast } from "./parts.js";
import { h } from "./dom.js";

const main = document.getElementById("main");
let [routes, visible, loading] = [[], new AbortController(), new AbortController()];

/** The handlers of the visible page's own keys. */
export let pageKeys = {};

export function start(table) {
  routes = table;
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => show());
  addEventListener("pagehide", rememberScroll);
  addEventListener("click", followLink);
  show();
}

/** `replace` takes the place of this entry in the history; `state` is for the page. */
export function go(url, { replace = false, state = {} } = {}) {
  rememberScroll();
  if (replace || url === here()) {
    const { inner, sequence } = history.state;
    history.replaceState({ inner, sequence, ...state }, "", url);
  } else history.pushState({ inner: true, ...state }, "", url);
  return show();
}

/** Back to the page that led here, or to `fallback` if none did. */
export const leave = (fallback) => (history.state?.inner ? history.back() : go(fallback, { replace: true }));

export function reload() {
  rememberScroll();
  return show();
}

const here = () => location.pathname + location.search;

function rememberScroll() {
  if (loading !== visible) return; // what is on the screen belongs to another entry
  const focus = document.activeElement.closest("a")?.getAttribute("href");
  history.replaceState({ ...history.state, scroll: scrollY, focus }, "");
}

function followLink(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)
    return;
  const href = link.getAttribute("href");
  if (!href.startsWith("/") || /^\/(api\/|openapi)/.test(href)) return;
  event.preventDefault();
  // The arrows of a photo or a match step through the list that it was opened from.
  const siblings =
    link.matches("[data-tile]") && link.closest("[data-sequence]")?.querySelectorAll("[data-tile]");
  const state = siblings ? { sequence: [...siblings].map((tile) => tile.getAttribute("href")) } : {};
  go(href, { replace: link.hasAttribute("data-replace"), state });
}

async function show() {
  if (loading !== visible) loading.abort();
  if (!history.state) history.replaceState({}, "");
  const own = (loading = new AbortController());
  const route = routes.find(([pattern]) => pattern.test(location.pathname));
  const context = {
    id: route && location.pathname.match(route[0])[1],
    query: Object.fromEntries(new URLSearchParams(location.search)),
    signal: own.signal,
    title: "",
    section: route?.[2],
    keys: {},
    shown: [], // to be called once the page is in the document
    get: (path, parameters) => ask(path, parameters, { signal: own.signal }),
    on: (name, react) => addEventListener(name, react, { signal: own.signal }),
  };
  document.body.classList.add("loading");
  let page;
  try {
    page = route ? await route[1](context) : noPage();
  } catch (error) {
    page = failure(error, reload);
  }
  if (own.signal.aborted) return;
  visible.abort();
  [visible, pageKeys] = [own, context.keys];
  document.body.classList.remove("loading");
  document.title = context.title ? `${context.title} · Photolode` : "Photolode";
  for (const link of document.querySelectorAll("#nav a.page")) {
    link.ariaCurrent = link.getAttribute("href") === context.section ? "page" : null;
  }
  const field = main.contains(document.activeElement) && document.activeElement.name;
  main.replaceChildren(page);
  const { scroll = 0, focus } = history.state;
  const restore = () => scrollTo(0, scroll);
  restore();
  context.shown.forEach((react) => react(restore));
  const former = [...main.querySelectorAll("a")].find((link) => link.getAttribute("href") === focus);
  (former || (field && document.getElementsByName(field)[0]) || main).focus({ preventScroll: true });
}

const noPage = () =>
  empty("warning", "There is no such page", null, h("a.button", { href: "/" }, "Go to the collection"));

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") toast(event.reason.message);
});
