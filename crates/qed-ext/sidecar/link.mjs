// The two channels to qed, each with one JSON message a line: descriptor 3 both ways, and 4 for calls that block.

import { readSync, writeSync } from "node:fs";
import { Socket } from "node:net";

/** @typedef {{ id: number | undefined, signal: AbortSignal }} Request */
/** @typedef {(params: any, request: Request) => unknown} Handler */

const CALLS = 4;
const NEWLINE = 10;
const socket = new Socket({ fd: 3 });
const buffer = Buffer.allocUnsafe(1 << 16);

/** @type {Record<string, Handler>} */
const handlers = { abort: (id) => underWay.get(id)?.abort(), ping: () => true };
/** @type {Map<number, AbortController>} */
const underWay = new Map();
/** @type {Map<number, { resolve(value: any): void, reject(error: Error): void }>} */
const awaited = new Map();
let lastId = 0;

/** A lone surrogate, which a cut string can end in, is not text that qed could read. @param {unknown} message */
function encode(message) {
  const json = JSON.stringify(message);
  const mend = (/** @type {string} */ found) => (found.length > 2 ? "\\ufffd" : found);
  return `${json.includes("\\ud") ? json.replace(/\\\\|\\ud[89a-f]../g, mend) : json}\n`;
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {Record<string, Handler>} more */
export function serve(more) {
  Object.assign(handlers, more);
}

/** @param {string} method @param {unknown} params @param {number} [during] The request of qed's that it belongs to. */
export function notify(method, params, during) {
  socket.write(encode({ method, params, during }));
}

/**
 * @param {string} method @param {unknown} [params] @param {{ during?: number, signal?: AbortSignal }} [options]
 * @returns {Promise<any>}
 */
export function ask(method, params, { during, signal } = {}) {
  const id = ++lastId;
  return new Promise((resolve, reject) => {
    socket.write(encode({ id, method, params, during }));
    awaited.set(id, { resolve, reject });
    signal?.addEventListener("abort", () => notify("withdraw", id, during), { once: true });
  });
}

/** Blocks until qed has answered. @param {string} method @param {unknown} [params] @returns {any} */
export function call(method, params) {
  const request = Buffer.from(encode({ method, params }));
  for (let sent = 0; sent < request.length; ) sent += writeSync(CALLS, request, sent);
  const chunks = [];
  do {
    const count = readSync(CALLS, buffer);
    if (count === 0) process.exit(0);
    chunks.push(Buffer.from(buffer.subarray(0, count)));
  } while (chunks.at(-1)?.at(-1) !== NEWLINE);
  const reply = JSON.parse(Buffer.concat(chunks).toString());
  if (reply.error !== undefined) throw new Error(reply.error);
  return reply.params ?? undefined;
}

/** For the front end. @param {string} method @param {object} params */
export function show(method, params) {
  notify("show", { method, params });
}

/** Where what extensions print goes. */
export const output = { write: (/** @type {string} */ text) => show("output", { text }) };

const warned = new Set();

/** @param {string} message */
export function warnOnce(message) {
  if (!warned.has(message)) notify("warn", message);
  warned.add(message);
}

/** @param {{ id?: number, method?: string, params?: any, error?: string }} message */
async function hear({ id, method, params, error }) {
  if (method === undefined) {
    const waiting = awaited.get(id ?? 0);
    awaited.delete(id ?? 0);
    return error === undefined ? waiting?.resolve(params ?? undefined) : waiting?.reject(new Error(error));
  }
  const controller = new AbortController();
  if (id !== undefined) underWay.set(id, controller);
  try {
    const result = await handlers[method](params, { id, signal: controller.signal });
    if (id !== undefined) socket.write(encode({ id, params: result }));
  } catch (error) {
    if (id === undefined) notify("warn", `an extension failed: ${explain(error)}`);
    else socket.write(encode({ id, error: explain(error) }));
  }
  underWay.delete(id ?? -1);
}

export function listen() {
  let rest = "";
  socket.setEncoding("utf8").on("data", (/** @type {string} */ chunk) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) hear(JSON.parse(line));
  });
  socket.on("close", () => process.exit(0)).on("error", () => process.exit(0));

  // Over the link, so that it keeps its place among the events.
  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (/** @type {string | Uint8Array} */ data, /** @type {any[]} */ ...rest) => {
      output.write(Buffer.from(data).toString());
      rest.find((argument) => typeof argument === "function")?.();
      return true;
    };
  }
}
