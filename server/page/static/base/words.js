// Numbers, messages and names as people read them.

const UNKNOWN_COLOR = "#ffb454";

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
export const millimeters = (sides) => `${sides.map(figure).join(" × ")} mm`;

/** The server's messages are clauses. */
export function sentence(clause) {
  return clause.charAt(0).toUpperCase() + clause.slice(1) + (/[.?!…]$/.test(clause) ? "" : ".");
}

/** A bright color that is the same for a name everywhere on the page. */
export function colorOf(name) {
  if (name == null) return UNKNOWN_COLOR;
  let hash = 0x811c9dc5;
  for (const letter of name) hash = Math.imul(hash ^ letter.codePointAt(0), 0x01000193);
  return `oklch(0.8 0.15 ${(hash >>> 8) % 360})`;
}

export function poseOf(object) {
  const parts = [`${(Math.round(object.angle) + 360) % 360}°`, `×${figure(object.scale)}`];
  if (object.tilt >= 10) parts.push(`tilt ${Math.round(object.tilt)}°`);
  if (object.mirrored) parts.push("mirrored");
  if (object.visible < 0.95) parts.push(`${percent(object.visible)} visible`);
  if (object.size_mm) parts.push(millimeters(object.size_mm));
  return parts.join(" · ");
}
