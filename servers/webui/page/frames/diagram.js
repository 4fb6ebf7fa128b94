// Turns Mermaid into SVG for the page, in a frame that has neither its origin nor a network.

const mermaid = Reflect.get(globalThis, "mermaid");
const LIGHT = { primaryColor: "#e2f3f0", primaryBorderColor: "#0f766e", primaryTextColor: "#1d2124", lineColor: "#5a6066", background: "#ffffff" };
const DARK = { primaryColor: "#17312e", primaryBorderColor: "#4cc9b8", primaryTextColor: "#e7e9ea", lineColor: "#a2a8ad", background: "#1c1f22" };
const SERIES = ["#14a394", "#e8913a", "#6c7ee1", "#d9578f", "#7fb04a", "#a06cd5", "#d4b12f", "#4aa3d9"];
let drawn = 0;
let queue = Promise.resolve();

/** @param {{source: string, isDark: boolean}} wanted */
async function draw({ source, isDark }) {
  const colours = isDark ? DARK : LIGHT;
  mermaid.initialize({
    startOnLoad: false,
    securityLevel: "strict",
    suppressErrorRendering: true,
    htmlLabels: false,
    fontFamily: "system-ui, sans-serif",
    theme: "base",
    themeVariables: {
      ...colours,
      ...Object.fromEntries(SERIES.map((colour, at) => [`pie${at + 1}`, colour])),
      xyChart: { plotColorPalette: SERIES.join(",") },
      darkMode: isDark,
      edgeLabelBackground: colours.background,
    },
  });
  const holder = document.createElement("template");
  holder.innerHTML = (await mermaid.render(`diagram-${(drawn += 1)}`, source)).svg;
  // An image needs a size of its own, and strict XML.
  const svg = /** @type {SVGSVGElement} */ (holder.content.querySelector("svg"));
  const [, , width, height] = (svg.getAttribute("viewBox") ?? "0 0 600 400").split(" ");
  svg.setAttribute("width", width);
  svg.setAttribute("height", height);
  svg.removeAttribute("style");
  return new XMLSerializer().serializeToString(svg);
}

addEventListener("message", ({ source, data, ports: [port] }) => {
  if (source !== parent || !port) return;
  queue = queue.then(() => draw(data)).then(
    (svg) => port.postMessage({ svg }),
    (error) => port.postMessage({ error: String(error?.message ?? error) }),
  );
});
