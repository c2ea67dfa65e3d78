// Calls to the server. Addresses are relative, so the page also works behind a proxy's prefix.

/** "status" (each poll), "online" (each new connection), "catalog" (a change by this page). */
export const events = new EventTarget();
export const announce = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

const token = () => sessionStorage.getItem("token") ?? "";
export const setToken = (text) => sessionStorage.setItem("token", text);

export class Failure extends Error {
  /** `status` is HTTP's, or 0 if the server gave no answer. */
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/** Gives the answer's JSON, or else its bytes as a Blob. `query` is anything URLSearchParams takes. */
export async function call(method, path, query = {}, body = undefined, signal = undefined) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  let response, answer;
  try {
    const address = `api/${path}?${new URLSearchParams(query)}`;
    response = await fetch(address, { method, headers, body, signal });
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    answer = await (isJson ? response.json() : response.blob());
  } catch {
    throw new Failure(
      body instanceof File ? "the file cannot be sent" : "the server cannot be reached",
    );
  }
  if (!response.ok) throw new Failure(answer.error ?? response.statusText, response.status);
  return answer;
}

/** Stores exact outlines, and gives what became of each. */
export async function enroll(shapes, replace = false) {
  const lines = shapes.map((shape) => JSON.stringify(shape)).join("\n");
  const outcomes = await call("POST", "shapes", { name: "shapes.jsonl", replace }, lines);
  announce("catalog");
  return outcomes.map(({ error, ...rest }) => ({ ...rest, error: error && inPageTerms(error) }));
}

function inPageTerms(error) {
  return error
    .replace(/^line \d+: /, "")
    .replace("shapes.jsonl has just given", "another shape here has")
    .replace(" to a different shape;", ";")
    .replace("enroll with --replace", "tick Replace");
}

export function openSocket(options) {
  const address = new URL("api/stream", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const hex = [...token()].map((letter) => letter.charCodeAt(0).toString(16)).join("");
  const socket = new WebSocket(address, ["shapestream", `token.${hex}`]);
  socket.addEventListener("open", () => socket.send(JSON.stringify(options)));
  return socket;
}
