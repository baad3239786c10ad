// Calls to the public routes.

import { key } from "./key.js";

/** A call that failed. The status is 0 if there was no answer. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** Whether the same call may well work in a moment. */
  get passing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

export const STREAMS = "v1/streams";
export const route = (stream, query) => `${STREAMS}/${encodeURIComponent(stream)}/${query}`;

/** A list is sent with commas, and what is null or empty is left out. The browser revalidates what it has cached. */
export async function call(path, parameters = {}, options = {}) {
  const given = Object.entries(parameters).filter(([, value]) => String(value ?? "") !== "");
  const query = String(new URLSearchParams(given)).replaceAll("%2C", ",");
  const headers = { ...options.headers, ...(key() && { Authorization: `Bearer ${key()}` }) };
  let response, text;
  try {
    response = await fetch(query ? `${path}?${query}` : path, { cache: "no-cache", ...options, headers });
    text = await response.text();
  } catch {
    throw new Refusal(0, "The server does not answer.");
  }
  if (response.ok) return text ? JSON.parse(text) : null;
  const ours = response.headers.get("Content-Type") === "application/problem+json";
  throw new Refusal(response.status, ours ? JSON.parse(text).detail : `The server answers ${response.status}.`);
}

/** For `catch`: null in place of a refusal with this status. */
export const unless = (status) => (error) => {
  if (error.status !== status) throw error;
  return null;
};

/** A function that asks queries of one stream in one range of time. */
export function asker({ name, range }, signal) {
  return (query, parameters, options) =>
    inTurn(() => call(route(name, query), { ...range, ...parameters }, { signal, ...options }));
}

// A browser opens six connections to a server. One is kept for the list, so slow queries never look like an outage.
let freeTurns = 5;
const waiting = [];

async function inTurn(work) {
  if (freeTurns-- <= 0) await new Promise((resolve) => waiting.push(resolve));
  try {
    return await work();
  } finally {
    freeTurns++;
    waiting.shift()?.();
  }
}
