// Every view has an address. A page is an async function from a context to an element.

import { ask } from "./api.js";
import { empty, failure, homeButton, toast } from "./parts.js";

const main = document.getElementById("main");
let [routes, visible, loading] = [[], new AbortController(), new AbortController()];

let shownAt; // the address of what is on the screen

/** The handlers of the visible page's own keys. */
export let pageKeys = {};

/** Each row is an address's pattern, its page, and the link in the bar that it belongs under. */
export function start(table) {
  routes = table;
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => show(shownAt));
  let resting; // the browser's own buttons leave a page without notice
  const scrolled = () => (clearTimeout(resting), (resting = setTimeout(rememberScroll, 300)));
  addEventListener("scroll", scrolled, { capture: true });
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
  const aside = main.querySelector("aside")?.scrollTop;
  history.replaceState({ ...history.state, scroll: scrollY, aside, focus }, "");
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

/** `left` is the address that the back button has left: its link gets the focus. */
async function show(left) {
  if (loading !== visible) loading.abort();
  if (!history.state) history.replaceState({}, "");
  const own = (loading = new AbortController());
  const route = routes.find(([pattern]) => pattern.test(location.pathname));
  const context = {
    id: route && location.pathname.match(route[0])[1],
    query: Object.fromEntries(new URLSearchParams(location.search)),
    signal: own.signal,
    title: "",
    keys: {},
    shown: [], // to be called once the page is in the document
    get: (path, parameters) => ask(path, parameters, { signal: own.signal }),
    // Wrapped, or a listener that the last page also had would count as a repeat, and end with that page.
    on: (name, react) => addEventListener(name, (event) => react(event), { signal: own.signal }),
    filled: () => {}, // for a page whose links come later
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
  [visible, pageKeys, shownAt] = [own, context.keys, here()];
  document.body.classList.remove("loading");
  document.title = context.title ? `${context.title} · Photolode` : "Photolode";
  for (const link of document.querySelectorAll("#nav a.page")) {
    link.ariaCurrent = link.getAttribute("href") === route?.[2] ? "page" : null;
  }
  const field = main.contains(document.activeElement) && document.activeElement.name;
  main.replaceChildren(page);
  const { scroll = 0, aside, focus } = history.state;
  const restore = () => scrollTo(0, scroll);
  restore();
  context.shown.forEach((react) => react(restore));
  const linkTo = (href) =>
    href && [...main.querySelectorAll("a")].find((link) => link.getAttribute("href") === href);
  const resume = () => {
    if (aside) main.querySelector("aside")?.scrollTo(0, aside);
    const stepped = focus && left !== focus && linkTo(left);
    const former = stepped || linkTo(focus);
    former?.focus({ preventScroll: !stepped });
    return former;
  };
  if (resume()) return;
  ((field && document.getElementsByName(field)[0]) || main).focus({ preventScroll: true });
  context.filled = () => {
    context.filled = () => {};
    if (document.activeElement === main) resume();
  };
}

const noPage = () => empty("warning", "There is no such page", null, homeButton());

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") toast(event.reason.message);
});
