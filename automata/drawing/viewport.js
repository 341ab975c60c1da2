// Panning and zooming an SVG, by mouse, touch or calls.

const LARGEST_FIT = 1.7; // A small machine should not fill the screen.
const LARGEST_ZOOM = 8;
const DRAG_PIXELS = 4; // Less movement than this is a click.
const MARGIN = 20;

export class Viewport {
  constructor(frame) {
    this.frame = frame;
    this.svg = frame.querySelector("svg");
    const { x, y, width, height } = this.svg.viewBox.baseVal;
    this.whole = { x, y, width, height };
    this.pointers = new Map();
    this.travelled = 0;
    this.fit();
    new ResizeObserver(() => (this.moved ? this.update() : this.fit())).observe(frame);
    frame.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => {
      this.pointers.set(event.pointerId, event);
      this.travelled = 0;
    });
    addEventListener("pointermove", (event) => this.onMove(event));
    for (const name of ["pointerup", "pointercancel"]) {
      addEventListener(name, (event) => this.pointers.delete(event.pointerId));
    }
  }

  get dragged() {
    return this.travelled > DRAG_PIXELS;
  }

  scaleFor(box) {
    const room = (side) => Math.max(1, side - MARGIN);
    const { clientWidth, clientHeight } = this.frame;
    return Math.min(room(clientWidth) / box.width, room(clientHeight) / box.height, LARGEST_FIT);
  }

  fit(box = this.whole) {
    this.scale = this.scaleFor(box);
    this.x = box.x + box.width / 2;
    this.y = box.y + box.height / 2;
    this.update();
    this.moved = box !== this.whole;
  }

  /** Bring these elements into view, unless they already are, at a size that can be read. */
  reveal(elements) {
    const boxes = elements.filter(Boolean).map((item) => item.getBoundingClientRect());
    if (!boxes.length) return;
    const [left, top] = ["left", "top"].map((side) => Math.min(...boxes.map((b) => b[side])));
    const [right, bottom] = ["right", "bottom"].map((s) => Math.max(...boxes.map((b) => b[s])));
    const frame = this.frame.getBoundingClientRect();
    const within =
      frame.left <= left && right <= frame.right && frame.top <= top && bottom <= frame.bottom;
    if (within && this.scale >= 0.7) return;
    const [width, height] = [(right - left) / this.scale, (bottom - top) / this.scale];
    const { x, y } = this.pointAt(left, top);
    this.scale = Math.min(this.scaleFor({ width, height }), Math.max(this.scale, 1));
    [this.x, this.y] = [x + width / 2, y + height / 2];
    this.update();
  }

  pan(right, down) {
    this.x += right / this.scale;
    this.y += down / this.scale;
    this.update();
  }

  zoom(factor, fixed = this) {
    const least = this.scaleFor(this.whole) / 2;
    const scale = Math.min(Math.max(this.scale * factor, least), LARGEST_ZOOM);
    this.x = fixed.x + ((this.x - fixed.x) * this.scale) / scale;
    this.y = fixed.y + ((this.y - fixed.y) * this.scale) / scale;
    this.scale = scale;
    this.update();
  }

  pointAt(x, y) {
    return new DOMPoint(x, y).matrixTransform(this.svg.getScreenCTM().inverse());
  }

  update() {
    const width = this.frame.clientWidth / this.scale;
    const height = this.frame.clientHeight / this.scale;
    const box = [this.x - width / 2, this.y - height / 2, width, height];
    this.svg.setAttribute("viewBox", box.join(" "));
    this.moved = true;
  }

  onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-pixels / 400), this.pointAt(event.clientX, event.clientY));
  }

  onMove(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    this.pointers.set(event.pointerId, event);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    this.travelled += apart(before, event);
    if (other) {
      const factor = apart(event, other) / (apart(before, other) || 1);
      this.zoom(factor, this.pointAt(other.clientX, other.clientY));
    } else {
      this.pan(before.clientX - event.clientX, before.clientY - event.clientY);
    }
  }
}
