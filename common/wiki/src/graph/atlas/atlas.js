// Draws the atlas. What pages say reaches the document only as text.

/**
 * @typedef {{x: number, y: number, group: number, kind: string, title: string, path: string, summary: string}} Spot
 * @typedef {{x: number, y: number, radius: number, label: string | null, pages: number}} Group
 * @typedef {{x: number, y: number, scale: number}} Camera
 */

const MAX_LISTED = 60;
const MAX_LABELS = 60;
const MAX_LABEL_TRIES = 1200;
const MAX_BRIDGES = 120;
/** With more in view, single edges would only be fog. */
const MAX_DRAWN_EDGES = 1500;
const MAX_SCALE = 12;
/** A page that embeds the atlas names its theme after a `#`. */
const IS_DARK = location.hash === "#dark" || (location.hash !== "#light" && matchMedia("(prefers-color-scheme: dark)").matches);
document.documentElement.style.colorScheme = IS_DARK ? "dark" : "light";
const [BACKGROUND, EDGE, LABEL] = IS_DARK ? ["#16181a", "#aab6cc", "#f2f4f8"] : ["#ffffff", "#4a5568", "#1d2124"];

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const canvas = /** @type {HTMLCanvasElement} */ (element("map"));
const search = /** @type {HTMLInputElement} */ (element("search"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
/** @type {{nodes: Spot[], edges: number[], groups: Group[]}} */
const { nodes, edges, groups } = JSON.parse(element("data").textContent ?? "");

/** @type {number[][]} */
const outward = nodes.map(() => []);
/** @type {number[][]} */
const inward = nodes.map(() => []);
/** @type {Map<number, number>} */
const crossings = new Map();
for (let at = 0; at < edges.length; at += 2) {
  const [from, to] = [edges[at], edges[at + 1]];
  outward[from].push(to);
  inward[to].push(from);
  const [a, b] = [nodes[from].group, nodes[to].group];
  const pair = Math.min(a, b) * groups.length + Math.max(a, b);
  if (a !== b) crossings.set(pair, (crossings.get(pair) ?? 0) + 1);
}
const bridges = [...crossings].sort((a, b) => b[1] - a[1]).slice(0, MAX_BRIDGES);
const degrees = nodes.map((_, at) => outward[at].length + inward[at].length);
const sizes = degrees.map((degree) => Math.min(8, 2.5 + 0.55 * Math.sqrt(degree)));
const byDegree = nodes.map((_, at) => at).sort((a, b) => degrees[b] - degrees[a]);
const colours = groups.map(({ label }, at) => (label === null ? "#7d8799" : `hsl(${(205 + at * 137.5) % 360} 68% ${IS_DARK ? 64 : 46}%)`));
/** @param {string} text */
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const names = nodes.map(({ title, path }) => folded(`${title} ${path}`));

/** @type {Camera} */
let camera = { x: 0, y: 0, scale: 1 };
let leastScale = 1;
let selected = -1;
let hovered = -1;
/** @type {Set<number> | null} All others are dimmed. */
let lit = null;
let isDue = false;

/** @param {{x: number}} spot */
const left = ({ x }) => (x - camera.x) * camera.scale + canvas.clientWidth / 2;
/** @param {{y: number}} spot */
const top = ({ y }) => (y - camera.y) * camera.scale + canvas.clientHeight / 2;
/** @param {number} at */
const radius = (at) => sizes[at] * Math.min(camera.scale, 1.8);

function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

function draw() {
  isDue = false;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const xs = nodes.map(({ x }) => (x - camera.x) * camera.scale + width / 2);
  const ys = nodes.map(({ y }) => (y - camera.y) * camera.scale + height / 2);
  /** @param {number} at */
  const isInView = (at) => xs[at] > -20 && ys[at] > -20 && xs[at] < width + 20 && ys[at] < height + 20;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.globalAlpha = 1;
  pen.fillStyle = BACKGROUND;
  pen.fillRect(0, 0, width, height);

  /** @param {number[]} ends @param {number} alpha */
  const drawEdges = (ends, alpha) => {
    [pen.globalAlpha, pen.lineWidth] = [alpha, 1];
    for (let at = 0; at < ends.length; at += 2) {
      line(xs[ends[at]], ys[ends[at]], xs[ends[at + 1]], ys[ends[at + 1]]);
    }
  };
  pen.strokeStyle = EDGE;
  const near = [];
  for (let at = 0; at < edges.length && near.length <= 2 * MAX_DRAWN_EDGES; at += 2) {
    if (isInView(edges[at]) && isInView(edges[at + 1])) near.push(edges[at], edges[at + 1]);
  }
  if (near.length <= 2 * MAX_DRAWN_EDGES) drawEdges(near, lit ? 0.05 : 0.2);
  else if (!lit && camera.scale < 3 * leastScale) drawBridges();
  if (selected >= 0) drawEdges(neighbours(selected).slice(0, 400).flatMap((other) => [selected, other]), 0.35);

  let group = -1;
  nodes.forEach((node, at) => {
    if (!isInView(at)) return;
    if (node.group !== group) pen.fillStyle = colours[(group = node.group)];
    pen.globalAlpha = !lit || lit.has(at) ? 1 : 0.18;
    const size = Math.max(radius(at), lit?.has(at) ? 1.5 : 0.6);
    if (size < 2.5 || node.kind !== "document") {
      pen.fillRect(xs[at] - 0.85 * size, ys[at] - 0.85 * size, 1.7 * size, 1.7 * size);
    } else {
      pen.beginPath();
      pen.arc(xs[at], ys[at], size, 0, 2 * Math.PI);
      pen.fill();
    }
  });
  pen.globalAlpha = 1;
  drawLabels(isInView, width);
}

/** @param {number} x @param {number} y @param {number} toX @param {number} toY */
function line(x, y, toX, toY) {
  pen.beginPath();
  pen.moveTo(x, y);
  pen.lineTo(toX, toY);
  pen.stroke();
}

function drawBridges() {
  pen.lineWidth = 1;
  for (const [pair, count] of bridges) {
    const [a, b] = [groups[Math.floor(pair / groups.length)], groups[pair % groups.length]];
    pen.globalAlpha = 0.08 + 0.5 * Math.sqrt(count / bridges[0][1]);
    line(left(a), top(a), left(b), top(b));
  }
}

/** @param {(at: number) => boolean} isInView @param {number} width */
function drawLabels(isInView, width) {
  /** @type {{x: number, y: number, half: number}[]} */
  const taken = [];
  /** @param {string} whole @param {number} x @param {number} y */
  const label = (whole, x, y) => {
    const text = whole.length > 34 ? `${whole.slice(0, 33)}…` : whole;
    /** @param {number} half */
    const collides = (half) => taken.some((box) => Math.abs(box.y - y) < 30 && Math.abs(box.x - x) < box.half + half + 10);
    if (collides(2.5 * text.length)) return;
    const half = pen.measureText(text).width / 2 + 4;
    x = Math.max(half, Math.min(width - half, x));
    if (collides(half)) return;
    taken.push({ x, y, half });
    pen.fillStyle = `${BACKGROUND}d9`;
    pen.fillRect(x - half, y - 9, 2 * half, 18);
    pen.fillStyle = LABEL;
    pen.fillText(text, x, y + 1);
  };
  [pen.font, pen.textAlign, pen.textBaseline] = ["12px system-ui, sans-serif", "center", "middle"];
  /** @param {number} at */
  const name = (at) => label(nodes[at].title, left(nodes[at]), top(nodes[at]) + radius(at) + 12);
  for (const at of [hovered, selected].filter((at) => at >= 0)) {
    [pen.strokeStyle, pen.lineWidth] = [LABEL, 2];
    pen.beginPath();
    pen.arc(left(nodes[at]), top(nodes[at]), radius(at) + 3, 0, 2 * Math.PI);
    pen.stroke();
    name(at);
  }
  if (!lit && camera.scale < 1.5) {
    const large = groups.filter((group) => group.radius * camera.scale > 22);
    large.forEach((group) => label(group.label ?? "Other pages", left(group), top(group)));
  } else {
    const wanted = byDegree.filter((at) => isInView(at) && (lit ? lit.has(at) : nodes[at].path));
    for (const at of wanted.slice(0, MAX_LABEL_TRIES)) {
      if (taken.length < MAX_LABELS) name(at);
    }
  }
}

/** @param {number} at */
function neighbours(at) {
  return [...new Set([...outward[at], ...inward[at]])];
}

/** @param {{x: number, y: number, radius?: number}[]} spots */
function frame(spots) {
  let [west, east, north, south] = [Infinity, -Infinity, Infinity, -Infinity];
  for (const { x, y, radius = 20 } of spots.length ? spots : [{ x: 0, y: 0 }]) {
    [west, east] = [Math.min(west, x - radius), Math.max(east, x + radius)];
    [north, south] = [Math.min(north, y - radius), Math.max(south, y + radius)];
  }
  const scale = 0.92 * Math.min(canvas.clientWidth / (east - west), canvas.clientHeight / (south - north));
  camera = { x: (west + east) / 2, y: (north + south) / 2, scale: Math.min(scale, 6) };
  redraw();
}

/** Keeps the point `x`, `y` from the middle of the map where it is.
 * @param {number} factor @param {number} x @param {number} y */
function zoom(factor, x = 0, y = 0) {
  const scale = Math.max(leastScale / 2, Math.min(MAX_SCALE, camera.scale * factor));
  const shift = 1 / camera.scale - 1 / scale;
  camera = { x: camera.x + x * shift, y: camera.y + y * shift, scale };
  redraw();
}

/** @param {string} tag @param {string} text @param {string} style */
function make(tag, text, style = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className: style });
}

/** @param {string} text @param {number} group @param {string} note @param {() => void} action */
function row(text, group, note, action) {
  const [button, dot] = [make("button", ""), make("span", "", "dot")];
  dot.style.background = colours[group];
  button.append(dot, make("span", text, "name"), make("span", note, "quiet"));
  button.addEventListener("click", action);
  return button;
}

/** @param {string} heading @param {number[]} all */
function list(heading, all) {
  const rows = all.slice(0, MAX_LISTED).map((at) => {
    const { title, group, kind } = nodes[at];
    return row(title, group, kind === "document" ? "" : kind, () => select(at, true));
  });
  const rest = all.length > MAX_LISTED ? [make("p", `and ${all.length - MAX_LISTED} more`, "quiet")] : [];
  return all.length ? [make("h3", `${heading} (${all.length})`), ...rows, ...rest] : [];
}

/** @param {HTMLElement[]} content @param {number[] | null} shown @param {number} chosen */
function show(content, shown, chosen = -1) {
  [lit, selected] = [shown && new Set(shown), chosen];
  element("panel").replaceChildren(...content);
  element("panel").scrollTop = 0;
  redraw();
}

/** @param {number} at @param {boolean} moves */
function select(at, moves) {
  const { title, path, kind, summary } = nodes[at];
  /** @param {number[]} all */
  const ranked = (all) => [...new Set(all)].sort((a, b) => degrees[b] - degrees[a]);
  const lists = [...list("Leads to", ranked(outward[at])), ...list("Reached from", ranked(inward[at]))];
  show([make("h2", title), make("p", path || kind, "quiet"), make("p", summary), ...lists], [at, ...neighbours(at)], at);
  if (moves) frame([{ ...nodes[at], radius: 60 }, ...neighbours(at).map((other) => nodes[other])]);
}

/** @param {number} group */
function openGroup(group) {
  const members = [...nodes.keys()].filter((at) => nodes[at].group === group);
  show([make("h2", groups[group].label ?? "Other pages"), ...list("Members", members)], members);
  frame([groups[group]]);
}

/** The matches of the search, or else the communities. */
function showOverview() {
  const words = folded(search.value).split(/\s+/).filter(Boolean);
  if (words.length) {
    const found = byDegree.filter((at) => words.every((word) => names[at].includes(word)));
    /** @param {number} at */
    const isNamed = (at) => Number(folded(nodes[at].title) === words.join(" "));
    found.sort((a, b) => isNamed(b) - isNamed(a));
    show(found.length ? list("Found", found) : [make("p", "Nothing has that name.", "quiet")], found);
  } else {
    const rows = groups.map(({ label, pages }, at) => row(label ?? "Other pages", at, `${pages}`, () => openGroup(at)));
    show([make("h3", "Communities"), ...rows], null);
  }
}

/** From the middle of the map.
 * @param {MouseEvent} event */
const offset = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];

/** @param {MouseEvent} event */
function nodeAt(event) {
  const [x, y] = offset(event).map((own, axis) => own / camera.scale + (axis ? camera.y : camera.x));
  let [best, least] = [-1, (16 / camera.scale) ** 2];
  nodes.forEach((node, at) => {
    const distance = (node.x - x) ** 2 + (node.y - y) ** 2;
    if (distance < least) [best, least] = [at, distance];
  });
  return best;
}

/** @type {Map<number, PointerEvent>} */
const pointers = new Map();
let travelled = 0;
canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
  if (pointers.size === 1) travelled = 0;
});
canvas.addEventListener("pointermove", (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) {
    const at = nodeAt(event);
    if (at !== hovered) redraw();
    [hovered, canvas.style.cursor] = [at, at < 0 ? "" : "pointer"];
    return;
  }
  pointers.set(event.pointerId, event);
  const [dx, dy] = [event.clientX - before.clientX, event.clientY - before.clientY];
  travelled += Math.hypot(dx, dy);
  const other = [...pointers.values()].find((pointer) => pointer !== event);
  if (other) {
    /** @param {PointerEvent} own */
    const span = (own) => Math.hypot(own.clientX - other.clientX, own.clientY - other.clientY) || 1;
    zoom(span(event) / span(before));
  } else {
    camera = { ...camera, x: camera.x - dx / camera.scale, y: camera.y - dy / camera.scale };
    redraw();
  }
});
canvas.addEventListener("pointerup", (event) => {
  pointers.delete(event.pointerId);
  if (travelled > 5) return;
  const at = nodeAt(event);
  if (at < 0) showOverview();
  else select(at, false);
});
canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const [x, y] = offset(event);
  zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), x, y);
}, { passive: false });

function showAll() {
  search.value = "";
  showOverview();
  frame(groups);
  leastScale = camera.scale;
}

search.addEventListener("input", showOverview);
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") element("panel").querySelector("button")?.click();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") showAll();
});
element("closer").addEventListener("click", () => zoom(1.6));
element("farther").addEventListener("click", () => zoom(1 / 1.6));
element("whole").addEventListener("click", showAll);
new ResizeObserver(() => {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  draw();
}).observe(canvas);

const pages = groups.reduce((sum, group) => sum + group.pages, 0);
const counts = [`${pages.toLocaleString()} pages`, `${(edges.length / 2).toLocaleString()} edges`];
element("counts").textContent = counts.join(", ");
showAll();
