// An image on the whole screen, to zoom by wheel, pinch or keys, and to drag.

import { dialog, h, iconButton } from "./dom.js";

/** @type {Record<string, [number, number]>} */
const STEPS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };

/** @param {HTMLImageElement} original */
export function view(original) {
  const image = h("img", { src: original.src, alt: original.alt, draggable: "false" });
  const stage = h("div", { class: "stage" }, image);
  /** @type {Map<number, PointerEvent>} */
  const pointers = new Map();
  let [x, y, scale] = [0, 0, 1];

  const change = (dx = 0, dy = 0, factor = 1) => {
    const bounded = Math.min(20, Math.max(0.2, scale * factor)) / scale;
    [x, y, scale] = [x * bounded + dx, y * bounded + dy, scale * bounded];
    image.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  };
  stage.onwheel = (event) => (event.preventDefault(), change(0, 0, Math.exp(-event.deltaY / 400)));
  stage.onpointerdown = (event) => (stage.setPointerCapture(event.pointerId), pointers.set(event.pointerId, event));
  stage.onpointerup = stage.onpointercancel = (event) => pointers.delete(event.pointerId);
  stage.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const other = [...pointers.values()].find((own) => own.pointerId !== event.pointerId);
    const apart = (/** @type {PointerEvent} */ own) => (other ? Math.hypot(own.x - other.x, own.y - other.y) || 1 : 1);
    change((event.x - last.x) / pointers.size, (event.y - last.y) / pointers.size, apart(event) / apart(last));
    pointers.set(event.pointerId, event);
  };
  const controls = [
    iconButton("add", "Zoom in", () => change(0, 0, 1.25)),
    iconButton("minus", "Zoom out", () => change(0, 0, 0.8)),
    iconButton("close", "Close", () => box.close()),
  ];
  const box = dialog("Full screen", stage, h("div", { class: "controls" }, ...controls));
  box.className = "viewer";
  box.dataset.kind = original.closest("figure")?.dataset.kind;
  box.onkeydown = ({ key }) => change(...(STEPS[key] ?? []));
}
