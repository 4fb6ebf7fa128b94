// Shows a map, or a picture that was asked for. Only this frame may load images from other sites.

const L = Reflect.get(globalThis, "L");
/** @type {Record<string, string>} */
const PINS = { red: "#cb2b3e", green: "#2a8f27", blue: "#2a81cb", orange: "#d9822b", yellow: "#d4b800", violet: "#9c2bcb", grey: "#7b7b7b", black: "#2d2d2d" };

/**
 * Leaflet would take a string as HTML.
 * @param {string} tag
 * @param {unknown} text
 */
const labelled = (tag, text) => Object.assign(document.createElement(tag), { textContent: String(text) });

/** @param {any} place */
const pointOf = (place) => (Array.isArray(place) ? place : [place.lat, place.lon ?? place.lng]);

/** @param {any} given */
function shapeOf(given) {
  const color = String(given.color ?? PINS.blue);
  const style = {
    color,
    fillColor: String(given.fillColor ?? color),
    fillOpacity: Number(given.fillOpacity ?? 0.2),
    weight: Number(given.weight ?? 3),
  };
  /** @type {Record<string, () => any>} */
  const kinds = {
    circle: () => L.circle(pointOf(given.center), { ...style, radius: Number(given.radius) }),
    polyline: () => L.polyline(given.points.map(pointOf), style),
    polygon: () => L.polygon(given.points.map(pointOf), style),
    rectangle: () => L.rectangle(given.bounds, style),
  };
  if (!Object.hasOwn(kinds, given.type)) throw new Error(`A layer is one of: ${Object.keys(kinds).join(", ")}.`);
  return kinds[given.type]();
}

/** @param {any} given */
function markerOf(given) {
  const fillColor = Object.hasOwn(PINS, given.icon) ? PINS[given.icon] : PINS.blue;
  const marker = L.circleMarker(pointOf(given), { radius: 8, weight: 2, color: "#fff", fillColor, fillOpacity: 1 });
  const text = given.popup ?? given.title;
  return text ? marker.bindPopup(labelled("span", text)) : marker;
}

/** @param {any} given */
function showMap({ center, zoom, markers = [], layers = [], options }) {
  const place = document.body.appendChild(document.createElement("div"));
  // Unless it is asked for, the wheel scrolls the conversation past the map.
  const handling = { scrollWheelZoom: options?.scrollWheelZoom === true, dragging: options?.dragging !== false };
  const map = L.map(place, { ...handling, maxZoom: 19 }).setView(center ? pointOf(center) : [20, 0], Number(zoom ?? (center ? 13 : 2)));
  const all = L.featureGroup([...layers.map(shapeOf), ...markers.map(markerOf)]).addTo(map);
  if (!center && all.getLayers().length) map.fitBounds(all.getBounds(), { padding: [40, 40], maxZoom: 14, animate: false });
  L.control.scale().addTo(map);
  const offer = document.body.appendChild(labelled("button", "Load from OpenStreetMap"));
  offer.onclick = () => {
    const attribution = '© <a href="https://www.openstreetmap.org/copyright" target="_blank" rel="noopener">OpenStreetMap</a> contributors';
    L.tileLayer("https://tile.openstreetmap.org/{z}/{x}/{y}.png", { maxZoom: 19, attribution }).addTo(map);
    place.classList.add("tiled");
    offer.remove();
  };
}

addEventListener("message", async ({ source, origin, data, ports: [port] }) => {
  if (source !== parent || origin !== location.origin || !port) return;
  try {
    if (data.map) return showMap(data.map);
    const image = Object.assign(new Image(), { referrerPolicy: "no-referrer", alt: frameElement?.getAttribute("title"), src: data.picture });
    await image.decode();
    port.postMessage({ height: document.body.appendChild(image).height });
  } catch (error) {
    const why = labelled("p", data.map ? `This map cannot be drawn. ${error instanceof Error ? error.message : ""}` : "The picture cannot be loaded.");
    document.body.replaceChildren(why);
    port.postMessage({ height: why.offsetHeight });
  }
});
