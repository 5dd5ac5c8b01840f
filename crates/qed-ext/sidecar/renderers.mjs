// How extensions draw tool calls, messages and entries. Each is drawn once folded and once unfolded, at the width of
// the moment, and qed shows those lines in place of its own.

import { split } from "./events.mjs";
import { explain, show, warnOnce } from "./link.mjs";
import { agent } from "./pi.mjs";
import { sessionManager } from "./session.mjs";
import { keybindings, linesOf, view } from "./stage.mjs";
import { theme } from "./stand-ins.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionRunner} Runner */

export const EVENTS = ["tool_execution_start", "tool_execution_update", "tool_execution_end"];
/** As many as qed shows of a session at first. */
const RECENT = 40;

/** The arguments and the renderers' state of each call at work. @type {Map<string, { args: any, state: object }>} */
const calls = new Map();

/** @param {string} method @param {string} key @param {(options: any) => any[]} make The components. */
function send(method, key, make) {
  try {
    keybindings();
    const { keyHint, keyText } = agent();
    const [folded, unfolded] = [false, true].map((expanded) => make({ expanded, outputPad: 0, keyHint, keyText }));
    const lines = (/** @type {any[]} */ components) => components.flatMap((it) => linesOf(it, view.columns - 4) ?? []);
    if (folded.some(Boolean)) show(method, { key, rows: [lines(folded), lines(unfolded)] });
  } catch (error) {
    warnOnce(`an extension failed to draw: ${explain(error)}`);
  }
}

/** @param {Runner} runner @param {any} event */
export function drawCall(runner, { type, toolCallId, toolName, args, partialResult, result = partialResult, ...end }) {
  const { renderCall, renderResult } =
    runner.resolveToolRenderers(toolName, () => runner.getToolDefinition(toolName)) ?? {};
  if (!renderCall && !renderResult) return;
  const call = calls.get(toolCallId) ?? { args, state: {} };
  const isPartial = type !== "tool_execution_end";
  if (isPartial) calls.set(toolCallId, call);
  else calls.delete(toolCallId);
  const text = (/** @type {string} */ lines) => ({ render: () => lines.split("\n") });
  send("rendered", toolCallId, (options) => {
    const facts = { toolCallId, isPartial, cwd: process.cwd(), executionStarted: true, argsComplete: true };
    const context = { ...options, ...call, ...facts, isError: false, ...end, showImages: false, invalidate() {} };
    const title = renderCall?.(call.args, theme, context) ?? text(theme.bold(toolName));
    if (!result) return [title];
    return [
      title,
      renderResult?.(result, { ...options, isPartial }, theme, context) ?? text(split(result.content).text),
    ];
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
