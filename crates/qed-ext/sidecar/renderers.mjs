// How extensions draw tool calls, messages and entries, and reword Markdown. Each is drawn once folded and once
// unfolded, and qed shows those lines in place of its own.

import { split } from "./events.mjs";
import { explain, show, warnOnce } from "./link.mjs";
import { agent } from "./pi.mjs";
import { sessionManager } from "./session.mjs";
import { keybindings, linesOf, view } from "./stage.mjs";
import { theme } from "./stand-ins.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionRunner} Runner */

const EVENTS = ["tool_execution_start", "tool_execution_update", "tool_execution_end"];
/** As many as qed shows of a session at first. */
const RECENT = 40;
/** As many as qed looks through for what a drawing is of. */
const KEPT = 200;
const MARGIN = 4;
const REDRAW_MS = 16;

/** What draws each of the latest things again. @type {Map<string, () => void>} */
const drawings = new Map();
/** @type {Set<string>} */
const stale = new Set();
let columns = view.columns;

/** The arguments and the renderers' state of each call at work. @type {Map<string, { args: any, state: object, last: any[][] }>} */
const calls = new Map();

/** Those that qed has to send. @param {Runner} runner */
export const events = (runner) => (runner.getMarkdownTransformers().length ? [...EVENTS, "message_end"] : EVENTS);

/** @param {Runner} runner @param {any} event */
export function watch(runner, event) {
  if (EVENTS.includes(event.type)) drawCall(runner, event);
  if (event.type === "message_end") reword(runner, event.message);
}

export const forget = () => drawings.clear();

export function followScreen() {
  if (columns !== view.columns) for (const key of drawings.keys()) invalidate(key);
  columns = view.columns;
}

/** @param {string} key */
function invalidate(key) {
  if (!stale.size) setTimeout(redraw, REDRAW_MS);
  stale.add(key);
}

function redraw() {
  const keys = [...stale];
  stale.clear();
  for (const key of keys) drawings.get(key)?.();
}

/**
 * Shows what `make` gives, now and whenever that has become something else.
 * @param {string} key @param {() => object | undefined} make @param {string} method @param {string} [laterMethod]
 */
function keep(key, make, method, laterMethod = method) {
  let sent = "";
  const draw = () => {
    try {
      const made = make();
      if (!made || JSON.stringify(made) === sent) return;
      show(sent ? laterMethod : method, { ...made, isAgain: Boolean(sent) });
      sent = JSON.stringify(made);
    } catch (error) {
      warnOnce(`an extension failed to draw: ${explain(error)}`);
    }
  };
  drawings.delete(key);
  drawings.set(key, draw);
  if (drawings.size > KEPT) drawings.delete(drawings.keys().next().value ?? "");
  draw();
}

/** @param {string} method @param {string} key @param {(options: any) => any[]} make The components. */
function send(method, key, make) {
  const drawn = () => {
    keybindings();
    const { keyHint, keyText } = agent();
    const [folded, unfolded] = [false, true].map((expanded) => {
      const components = make({ expanded, outputPad: 0, keyHint, keyText });
      return components.some(Boolean) && components.flatMap((it) => linesOf(it, view.columns - MARGIN) ?? []);
    });
    return folded ? { key, rows: [folded, unfolded || []] } : undefined;
  };
  keep(key, drawn, method, "rendered");
}

/** @param {Runner} runner @param {any} message @param {object} [saved] What is known of its entry. */
function reword(runner, { role, content }, saved) {
  const transformers = runner.getMarkdownTransformers();
  if (!transformers.length || !["user", "assistant"].includes(role)) return;
  for (const { text, thinking } of role === "user" ? [split(content)] : content) {
    const [from, messageType] = [(text ?? thinking)?.trim(), thinking ? "assistant-thinking" : role];
    const reworded = () => {
      const context = { messageType, isStreaming: false, availableWidth: view.columns - MARGIN, ...saved };
      return { from, to: transformers.reduce((markdown, transform) => transform(markdown, context) ?? markdown, from) };
    };
    if (from) keep(`${messageType} ${from}`, reworded, "reworded");
  }
}

/** @param {Runner} runner @param {any} event */
function drawCall(runner, { type, toolCallId, toolName, args, partialResult, result = partialResult, ...end }) {
  const { renderCall, renderResult } =
    runner.resolveToolRenderers(toolName, () => runner.getToolDefinition(toolName)) ?? {};
  if (!renderCall && !renderResult) return;
  const call = calls.get(toolCallId) ?? { args, state: {}, last: [[], []] };
  const isPartial = type !== "tool_execution_end";
  if (isPartial) calls.set(toolCallId, call);
  else calls.delete(toolCallId);
  const text = (/** @type {string} */ lines) => ({ render: () => lines.split("\n") });
  send("rendered", toolCallId, (options) => {
    const facts = { toolCallId, isPartial, cwd: process.cwd(), executionStarted: true, argsComplete: true };
    const { args, state } = call;
    const last = call.last[Number(options.expanded)];
    const context = (/** @type {unknown} */ lastComponent) => {
      const own = { args, state, lastComponent, showImages: false, invalidate: () => invalidate(toolCallId) };
      return { ...options, ...facts, isError: false, ...end, ...own };
    };
    last[0] = renderCall?.(args, theme, context(last[0])) ?? text(theme.bold(toolName));
    if (!result) return [last[0]];
    const own = renderResult?.(result, { ...options, isPartial }, theme, context(last[1]));
    last[1] = own ?? text(split(result.content).text);
    return last;
  });
}

/** @param {Runner} runner @param {any} message */
export function drawMessage(runner, message) {
  const renderer = message.display && runner.getMessageRenderer(message.customType);
  const key = `${message.customType}:${split(message.content).text}`;
  if (renderer) send("rendered", key, (options) => [renderer(message, options, theme)]);
}

/** @param {Runner} runner @param {string} customType @param {string} id */
export function drawEntry(runner, customType, id) {
  const renderer = runner.getEntryRenderer(customType);
  if (renderer)
    send("entry", id, (options) => [renderer(/** @type {any} */ (sessionManager.getEntry(id)), options, theme)]);
}

/** @param {Runner} runner */
export function drawHistory(runner) {
  const made = new Map();
  for (const entry of sessionManager.getBranch().slice(-RECENT)) {
    const message = entry.type === "message" ? entry.message : undefined;
    if (message) reword(runner, message, { messageId: entry.id, timestamp: entry.timestamp });
    if (entry.type === "custom_message") drawMessage(runner, entry);
    for (const block of message?.role === "assistant" ? message.content : []) {
      if (block.type === "toolCall") made.set(block.id, block.arguments);
    }
    if (message?.role === "toolResult" && made.has(message.toolCallId)) {
      const { toolCallId, toolName, isError } = message;
      drawCall(runner, { type: EVENTS[2], toolCallId, toolName, isError, args: made.get(toolCallId), result: message });
    }
  }
}
