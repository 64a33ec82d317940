// A Web Mercator map that needs no other host: countries' outlines, and tiles only when they are turned on.

import { ARROWS, clamp, fill, h, onResize, svg } from "./dom.js";
import { metres } from "./text.js";

const [TILE, DEEPEST_TILE, DEEPEST] = [256, 19, 21];
const EQUATOR = 40_075_017; // metres
const OUTLINED = 8.5; // the zoom up to which the outlines are near enough to the truth
const RADIANS = Math.PI / 180;

// A point is [x, y] in shares of the world's width, from its top left.
const project = (latitude, longitude) => [
  (longitude + 180) / 360,
  0.5 - Math.asinh(Math.tan(clamp(latitude, -85.05, 85.05) * RADIANS)) / (2 * Math.PI),
];
const unproject = ([x, y]) => [Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / RADIANS, x * 360 - 180];

let outlines;

async function loadOutlines() {
  const source = await (await fetch("/static/world.svg")).text();
  return source.match(/ d="(.*)"/)[1];
}

export class WorldMap {
  centre = [0.5, 0.4];
  zoom = 2;
  #land = svg("path");
  #tileLayer = h("div.layer");
  #markLayer = h("div.layer.marks");
  #scale = h("div.scale");
  #tiles = new Map();
  #marks = [];
  #pointers = new Map();

  /** `settled` is called when the view has come to rest. */
  constructor(context, settled) {
    this.settled = () => context.signal.aborted || settled();
    const label = "Map. Arrows move it; plus and minus zoom.";
    const layers = [svg("svg.layer", {}, this.#land), this.#tileLayer, this.#markLayer, this.#scale];
    this.element = h("div.map", { tabindex: 0, role: "application", "aria-label": label }, layers);
    this.#listen();
    onResize(this.element, context.signal, () => this.moveTo(this.centre, this.zoom));
    (outlines ??= loadOutlines()).then((d) => this.#land.setAttribute("d", d));
  }

  get #size() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  get #world() {
    return TILE * 2 ** this.zoom;
  }

  /** Latitude, longitude and zoom. */
  get view() {
    return [...unproject(this.centre), this.zoom];
  }

  set view([latitude, longitude, zoom]) {
    this.moveTo(project(latitude, longitude), zoom);
  }

  get window() {
    const [[north, west], [south, east]] = [[0, 0], this.#size].map((pixel) =>
      unproject(this.#pointAt(pixel)),
    );
    return { south: south < -85 ? -90 : south, west, north: north > 85 ? 90 : north, east };
  }

  /** An address with {z}, {x} and {y}, or null for no tiles. */
  set tiles(template) {
    this.template = template;
    this.#draw();
  }

  /** Each is {latitude, longitude, element}. */
  set marks(marks) {
    if (this.#markLayer.contains(document.activeElement)) this.element.focus();
    this.#marks = marks;
    fill(
      this.#markLayer,
      marks.map(({ element }) => element),
    );
    this.#draw();
  }

  fit([south, west, north, east], deepest = DEEPEST) {
    const [a, b] = [project(north, west), project(south, east)];
    const zooms = this.#size.map((side, axis) => Math.log2((0.7 * side) / TILE / (b[axis] - a[axis])));
    this.moveTo(
      a.map((value, axis) => (value + b[axis]) / 2),
      Math.min(...zooms, deepest),
    );
  }

  moveTo(centre, zoom) {
    this.centre = centre.map((value) => clamp(value, 0, 1));
    this.zoom = clamp(zoom, 0, DEEPEST);
    this.#draw();
    clearTimeout(this.timer);
    this.timer = setTimeout(this.settled, 120);
  }

  /** What lies under `pixel` stays there. */
  zoomBy(steps, pixel = this.#size.map((side) => side / 2)) {
    const [held, zoom] = [this.#pointAt(pixel), clamp(this.zoom + steps, 0, DEEPEST)];
    this.moveTo(
      held.map((value, axis) => value + (this.centre[axis] - value) * 2 ** (this.zoom - zoom)),
      zoom,
    );
  }

  panBy(pixels) {
    this.moveTo(
      this.centre.map((value, axis) => value + pixels[axis] / this.#world),
      this.zoom,
    );
  }

  #pointAt(pixel) {
    return pixel.map((value, axis) => this.centre[axis] + (value - this.#size[axis] / 2) / this.#world);
  }

  #listen() {
    const on = (name, react) => this.element.addEventListener(name, react, { passive: false });
    const pixelOf = (event) => {
      const { left, top } = this.element.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    on("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(clamp(-event.deltaY / (event.deltaMode ? 6 : 200), -1, 1), pixelOf(event));
    });
    on("dblclick", (event) => this.zoomBy(1, pixelOf(event)));
    on("keydown", (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      this.panBy(ARROWS[event.key].map((step) => 100 * step));
    });
    on("pointerdown", (event) => {
      if (event.button || event.target.closest("a, button")) return;
      this.element.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, pixelOf(event));
    });
    on("pointermove", (event) => {
      const [before, now] = [this.#pointers.get(event.pointerId), pixelOf(event)];
      if (!before) return;
      this.#pointers.set(event.pointerId, now);
      const other = [...this.#pointers.values()].find((pixel) => pixel !== now);
      const span = ([x, y]) => Math.hypot(x - other[0], y - other[1]) + 1;
      if (other) this.zoomBy(Math.log2(span(now) / span(before)), other);
      else this.panBy(before.map((value, axis) => value - now[axis]));
    });
    on("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
  }

  #draw() {
    const [world, origin] = [this.#world, this.#pointAt([0, 0])];
    const pixelOf = (point) => point.map((value, axis) => (value - origin[axis]) * world);
    const place = (element, point) =>
      (element.style.translate = pixelOf(point)
        .map((v) => `${v}px`)
        .join(" "));
    const outlined = this.zoom <= OUTLINED;
    this.element.classList.toggle("outlined", outlined);
    this.element.style.backgroundPosition = pixelOf([0, 0])
      .map((value) => `${value % 32}px`)
      .join(" ");
    if (outlined)
      this.#land.setAttribute("transform", `translate(${pixelOf([0, 0])}) scale(${world / 4096})`);
    for (const { latitude, longitude, element } of this.#marks) place(element, project(latitude, longitude));
    this.#drawTiles(place);

    const most = (120 * EQUATOR * Math.cos(this.view[0] * RADIANS)) / world;
    const length = [5, 2, 1].map((n) => n * 10 ** Math.floor(Math.log10(most))).find((n) => n <= most);
    this.#scale.style.width = `${(120 * length) / most}px`;
    this.#scale.textContent = metres(length);
  }

  #drawTiles(place) {
    const z = Math.min(Math.round(this.zoom), DEEPEST_TILE);
    const cell = (pixel) =>
      this.#pointAt(pixel).map((value) => clamp(Math.floor(value * 2 ** z), 0, 2 ** z - 1));
    const [[left, top], [right, bottom], stale] = [cell([0, 0]), cell(this.#size), new Map(this.#tiles)];
    for (let x = left; this.template && x <= right; x++) {
      for (let y = top; y <= bottom; y++) {
        const src = this.template.replace(/\{([xyz])\}/g, (_, name) => ({ x, y, z })[name]);
        if (!stale.delete(src)) {
          // OpenStreetMap's servers ask for a referrer; the origin alone names no photo.
          const tile = h("img", { referrerpolicy: "origin", src, alt: "", draggable: "false" });
          this.#tiles.set(src, this.#tileLayer.appendChild(tile));
        }
        const tile = this.#tiles.get(src);
        tile.style.width = tile.style.height = `${this.#world / 2 ** z + 0.5}px`;
        place(tile, [x / 2 ** z, y / 2 ** z]);
      }
    }
    for (const [src, tile] of stale) {
      tile.remove();
      this.#tiles.delete(src);
    }
  }
}
