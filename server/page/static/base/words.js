// Numbers, messages and names as people read them.

const UNKNOWN_COLOR = "#ffb454";
const hues = new Map();

export const plural = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
export const millimeters = (sides) => `${sides.map(figure).join(" × ")} mm`;

/** The server's messages are clauses. */
export function sentence(clause) {
  return clause.charAt(0).toUpperCase() + clause.slice(1) + (/[.?!…]$/.test(clause) ? "" : ".");
}

/** A name keeps its color everywhere on the page. Names that are met in turn get distant hues. */
export function colorOf(name) {
  if (name == null) return UNKNOWN_COLOR;
  if (!hues.has(name)) hues.set(name, 105 + ((70 + 169.96 * hues.size) % 275)); // never near amber
  return `oklch(0.79 0.15 ${hues.get(name)})`;
}

export function poseOf(object) {
  const parts = [`${(Math.round(object.angle) + 360) % 360}°`, `×${figure(object.scale)}`];
  if (object.tilt >= 10) parts.push(`tilt ${Math.round(object.tilt)}°`);
  if (object.mirrored) parts.push("mirrored");
  if (object.visible < 0.95) parts.push(`${percent(object.visible)} visible`);
  if (object.size_mm) parts.push(millimeters(object.size_mm));
  return parts.join(" · ");
}
