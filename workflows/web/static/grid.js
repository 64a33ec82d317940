// A grid of any number of photos by month. Only the rows near the screen exist, and only their facts are kept.

import { address, thumbnail } from "./api.js";
import { clamp, fill, h, onResize } from "./dom.js";
import { heading, picture } from "./parts.js";
import * as text from "./text.js";

const PAGE = 200; // photos in one request
const HEADING = 52; // pixels
const TALLEST = 15e6; // pixels; browsers cut off an element not far above it
const SETTLE = 80; // ms for which a row must stay before its pictures are asked for

export class Grid {
  element = h("div.grid");
  rail = h("div.rail");
  #shown = new Map(); // elements by their place in the order: a photo's index, or half a step before it
  #pages = new Map();

  constructor(context, filter, months, firstPhotos) {
    Object.assign(this, { context, filter, months });
    this.#pages.set(0, firstPhotos);
    context.shown.push((restoreScroll) => {
      this.#arrange();
      restoreScroll();
      this.#draw(true);
      context.on("scroll", () => this.#draw());
      onResize(this.element, context.signal, () => this.#resize());
    });
  }

  get #scrolled() {
    return -this.element.getBoundingClientRect().top;
  }

  /** How much further the rows move than the window, in a grid that is too tall for an element. */
  get #gearing() {
    return this.height > TALLEST ? (this.height - innerHeight) / (TALLEST - innerHeight) : 1;
  }

  #scrollTo(y) {
    scrollBy(0, y / this.#gearing - this.#scrolled);
  }

  #resize() {
    if (this.element.clientWidth === this.width) return;
    const share = this.#scrolled / this.element.clientHeight;
    this.#arrange();
    if (share > 0) this.#scrollTo(share * this.height);
    this.#draw(true);
  }

  /** Months too small to fill a row share a section with the next. */
  #arrange() {
    this.width = this.element.clientWidth;
    this.columns = Math.max(3, Math.round(this.width / 176));
    this.step = this.width / this.columns;
    this.sections = [];
    let first = 0;
    for (const { month, photos } of this.months) {
      const last = this.sections.at(-1);
      if (month && last && last.photos < this.columns) {
        Object.assign(last, { oldest: month, photos: last.photos + photos });
      } else this.sections.push({ newest: month, oldest: month, first, photos });
      first += photos;
    }
    this.height = 0;
    for (const section of this.sections) {
      section.top = this.height;
      section.bottom = this.height += HEADING + Math.ceil(section.photos / this.columns) * this.step;
    }
    this.element.style.height = `${Math.min(this.height, TALLEST)}px`;
    this.element.style.setProperty("--step", `${this.step}px`);
    this.element.replaceChildren();
    this.#shown.clear();
    this.#drawRail();
  }

  #drawRail() {
    const years = [];
    for (const { newest, top } of this.height > 3 * innerHeight ? this.sections : []) {
      const [year, share, last] = [newest?.slice(0, 4), top / this.height, years.at(-1)];
      if (year && year !== last?.year && (!last || share - last.share > 0.03))
        years.push({ year, share, top });
    }
    const mark = ({ year, share, top }) =>
      h("button", { style: { top: `${100 * share}%` }, onclick: () => this.#scrollTo(top) }, year);
    fill(this.rail, years.length > 1 && years.map(mark));
  }

  #draw(atOnce = false) {
    const shift = Math.max(this.#scrolled, 0) * (this.#gearing - 1);
    const from = this.#scrolled + shift - 2 * this.step - HEADING;
    const to = from + innerHeight + 4 * this.step + 2 * HEADING;
    const wanted = [];
    for (const section of this.sections.filter(({ top, bottom }) => bottom > from && top < to)) {
      const top = section.top + HEADING;
      const reach = (y) => clamp(Math.floor((y - top) / this.step) * this.columns, 0, section.photos);
      wanted.push([section.first - 0.5, 0, section.top, section]);
      for (let n = reach(from); n < reach(to + this.step); n++) {
        const [column, row] = [n % this.columns, Math.floor(n / this.columns)];
        wanted.push([section.first + n, column * this.step, top + row * this.step]);
      }
    }
    const places = new Set(wanted.map(([place]) => place));
    for (const [place, element] of this.#shown) {
      if (places.has(place)) continue;
      element.querySelector("img")?.removeAttribute("src"); // which also ends its request
      element.remove();
      this.#shown.delete(place);
    }
    let following = null;
    for (const [place, x, y, section] of wanted.reverse()) {
      if (!this.#shown.has(place)) {
        this.#shown.set(
          place,
          this.element.insertBefore(section ? monthsHeading(section) : h("a.tile"), following),
        );
      }
      following = this.#shown.get(place);
      Object.assign(following.style, { left: `${x}px`, top: `${y - shift}px` });
    }
    if (atOnce) this.#fill();
    else this.timer ??= setTimeout(() => this.#fill(), SETTLE);
  }

  #fill() {
    this.timer = null;
    const needed = new Set();
    for (const [place, element] of this.#shown) {
      if (!Number.isInteger(place)) continue;
      const page = Math.floor(place / PAGE);
      const photo = this.#pages.get(page)?.[place % PAGE];
      needed.add(page);
      if (!photo || element.firstChild) continue;
      const name = text.fileName(photo.path);
      Object.assign(element, { href: address(`/photos/${photo.id}`, this.filter), title: name });
      element.dataset.tile = photo.id;
      element.append(picture(thumbnail(photo.id), name, "eager"));
    }
    for (const page of this.#pages.keys()) if (!needed.has(page)) this.#pages.delete(page);
    for (const page of needed) if (!this.#pages.has(page)) this.#load(page);
    if ([...needed].every((page) => this.#pages.get(page).length)) this.context.filled();
  }

  async #load(page) {
    this.#pages.set(page, []);
    try {
      this.#pages.set(page, await photosFrom(this.context, this.filter, page));
    } catch (error) {
      this.#pages.delete(page);
      throw error;
    }
    this.#fill();
  }
}

export const photosFrom = async (context, filter, page) =>
  (await context.get("/photos", { ...filter, offset: page * PAGE, limit: PAGE })).photos;

const monthsHeading = ({ newest, oldest, photos }) =>
  heading(newest ? text.months(oldest, newest) : "Without a date", text.number(photos));
