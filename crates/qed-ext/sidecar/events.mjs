// From what qed says has happened to pi's events, and from their handlers' results to what qed is to do.

import { call, warnOnce } from "./link.mjs";
import { currentModel } from "./models.mjs";
import { agent } from "./pi.mjs";
import { buildSystemPrompt, promptOptions, usualPrompt } from "./prompt.mjs";
import { sessionManager } from "./session.mjs";
import { directCallError, passUpdate, prepared, prepareLoadout } from "./tools.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionRunner} Runner */

/** The event that qed has to send for each of these. @type {Record<string, string[]>} */
const NEEDS = {
  context_with_system: ["context"],
  before_provider_headers: ["before_provider_request"],
  message_update: ["message_update", "message_start"],
  turn_start: ["turn_start", "agent_start"],
  turn_end: ["turn_end", "turn_start", "agent_start"],
};

/** The run in hand. */
export const run = {
  /** @type {AbortController | undefined} */
  controller: undefined,
  /** @type {string | undefined} */
  prompt: undefined,
  turnIndex: -1,
  /** The reply so far. @type {any} */
  reply: undefined,
  isCompactionOwn: false,
  /** A call that was blocked has no `tool_result`. @type {Set<string>} */
  blocked: new Set(),
};

/** @param {{ handlers: Map<string, unknown> }[]} extensions */
export function subscriptions(extensions) {
  return extensions.flatMap(({ handlers }) => [...handlers.keys()].flatMap((name) => NEEDS[name] ?? name));
}

/** @param {any} content A string, or parts. @returns {{ text: string, images: any[] | undefined }} */
export function split(content) {
  /** @type {any[]} */
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const images = parts.filter((part) => part.type === "image");
  const text = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  return { text, images: images.length ? images : undefined };
}

/**
 * What the `input` handlers leave of a message. Nothing is said of one of qed's that they leave as it is.
 * @param {Runner} runner @param {any} content @param {any} source @param {any} behavior
 */
export async function screen(runner, content, source, behavior) {
  const given = split(content);
  const result = await runner.emitInput(given.text, given.images, source, behavior ?? undefined);
  if (result.action === "handled") return [];
  if (result.action !== "transform" && source !== "extension") return undefined;
  const { text, images = [] } = result.action === "transform" ? result : given;
  return [...(text.trim() ? [{ type: "text", text }] : []), ...images];
}

/** @param {any} message */
export const custom = ({ customType, content, display, details }) => {
  return {
    role: "custom",
    customType,
    content: content ?? [],
    display: Boolean(display),
    details,
    timestamp: Date.now(),
  };
};

/** @param {Runner} runner @param {any} trigger The message that starts the run. */
export async function beginRun(runner, trigger) {
  run.controller = new AbortController();
  const { text, images } = split(trigger?.content ?? []);
  const cause =
    trigger?.role === "custom"
      ? { messageType: "custom", message: trigger }
      : { messageType: "user", prompt: text, images };
  const before = promptOptions(runner);
  const { messages, systemPromptOptions: after } = await runner.emitBeforeAgentStart(
    /** @type {any} */ (cause),
    before,
  );
  if (String(after.selectedTools) !== String(before.selectedTools)) call("setTools", after.selectedTools);
  run.prompt = buildSystemPrompt({ ...after, selectedTools: runner.getActiveTools() });
  return { prompt: run.prompt === usualPrompt() ? undefined : run.prompt, messages: messages.map(custom) };
}

/** @param {boolean} wasCancelled */
export function endRun(wasCancelled) {
  if (wasCancelled) run.controller?.abort();
  run.controller = run.prompt = undefined;
}

/** @param {any} delta */
function grow({ type, contentIndex, delta, id, toolName, toolCall }) {
  const blocks = run.reply.content;
  if (type === "text_start") blocks[contentIndex] = { type: "text", text: "" };
  if (type === "thinking_start") blocks[contentIndex] = { type: "thinking", thinking: "" };
  if (type === "toolcall_start") blocks[contentIndex] = { type: "toolCall", id, name: toolName, arguments: {} };
  if (type === "text_delta") blocks[contentIndex].text += delta;
  if (type === "thinking_delta") blocks[contentIndex].thinking += delta;
  if (type === "toolcall_end") blocks[contentIndex] = toolCall;
}

/** @param {any} runner @param {any} event */
async function boundary(runner, event) {
  const context = () => ({
    get contextEntries() {
      return sessionManager.buildSessionProjection().entries;
    },
    get contextMessages() {
      return sessionManager.buildSessionContext().messages;
    },
    get llmMessages() {
      return agent().convertToLlm(this.contextMessages);
    },
    pendingMessages: [],
    canContinue: event.toolResults?.length > 0,
  });
  const outcome = { error: "error", aborted: "aborted" }[String(event.message?.stopReason)] ?? "completed";
  const result = await runner.emitBoundary({ ...event, outcome }, context);
  const isSaid = (/** @type {any} */ entry) => result.continue && entry.type === "custom_message";
  if (result.continue && !result.entries.some(isSaid) && !context().canContinue) {
    warnOnce(`${event.type} can continue only with a custom_message among its entries`);
  }
  if (result.entries.some((/** @type {any} */ entry) => entry.type === "compaction")) {
    throw new Error(`qed takes no compaction among the entries of ${event.type}; use ctx.compact()`);
  }
  return {
    entries: result.entries.filter((/** @type {any} */ it) => !isSaid(it)),
    messages: result.entries.filter(isSaid).map(custom),
  };
}

/** The files that the calls among `messages` read and change. @param {any[]} messages */
function fileOps(messages) {
  const calls = messages
    .flatMap((it) => (it.role === "assistant" ? it.content : []))
    .filter((it) => it.arguments?.path);
  const of = (/** @type {string} */ tool) =>
    new Set(calls.filter((it) => it.name === tool).map((it) => it.arguments.path));
  return { read: of("read"), written: of("write"), edited: of("edit") };
}

/** Those that are not sent on as they come. @type {Record<string, (runner: Runner, event: any, signal: AbortSignal) => unknown>} */
const ADAPTERS = {
  input: (runner, { content, streamingBehavior }) =>
    screen(runner, content, runner.createContext().mode === "rpc" ? "rpc" : "interactive", streamingBehavior),

  prepare_loadout: prepareLoadout,
  direct_call_error: directCallError,

  async context(runner, { messages }) {
    const edited = await runner.emitContext(messages);
    return JSON.stringify(edited) === JSON.stringify(messages) ? undefined : edited;
  },

  async before_provider_request(runner, { payload, headers }) {
    const before = JSON.stringify(payload);
    const edited = await runner.emitBeforeProviderRequest(payload);
    return [JSON.stringify(edited) === before ? null : edited, await runner.emitBeforeProviderHeaders(headers)];
  },

  provider_stream_event(runner, event) {
    const { provider, api, id } = currentModel() ?? {};
    return runner.emit({ ...event, provider, api, model: id });
  },

  async tool_call(runner, event) {
    const before = JSON.stringify(event.input);
    run.blocked.add(event.toolCallId);
    event.input = prepared(runner, event.toolName, event.input);
    const result = await runner.emitToolCall({ ...event, parentToolCallId: event.parentToolCallId ?? undefined });
    if (result?.block) return { ...result, block: true };
    run.blocked.delete(event.toolCallId);
    return { input: JSON.stringify(event.input) === before ? undefined : event.input };
  },

  tool_result(runner, { type, call, result }) {
    if (run.blocked.delete(call.toolCallId)) return undefined;
    const present = Object.entries({ type, ...call, ...result }).filter(([, value]) => value !== null);
    return runner.emitToolResult(/** @type {any} */ (Object.fromEntries(present)));
  },

  tool_execution_update(runner, event) {
    passUpdate(event);
    return runner.emit(event);
  },

  async user_bash(runner, event, signal) {
    const given = await runner.emitUserBash({ ...event, cwd: process.cwd() });
    if (!given?.operations) return given?.result;
    /** @type {Buffer[]} */
    const chunks = [];
    const { exitCode } = await given.operations.exec(event.command, process.cwd(), {
      onData: (data) => chunks.push(data),
      signal,
    });
    return { output: agent().truncateTail(Buffer.concat(chunks).toString()).content, exitCode };
  },

  agent_start(runner, event) {
    run.turnIndex = -1;
    return runner.emit(event);
  },

  turn_start: (runner, event) => runner.emit({ ...event, turnIndex: ++run.turnIndex, timestamp: Date.now() }),

  turn_end(runner, event) {
    const saved = sessionManager.getBranch().filter((entry) => entry.type === "message");
    const reply = saved.findLastIndex((entry) => entry.message.role === "assistant");
    const [messageEntryId, ...toolResultEntryIds] = saved.slice(reply).map((entry) => entry.id);
    return boundary(runner, { ...event, turnIndex: run.turnIndex, messageEntryId, toolResultEntryIds });
  },

  agent_before_settle: boundary,

  message_start(runner, event) {
    if (event.message.role === "assistant") run.reply = structuredClone(event.message);
    return runner.emit(event);
  },

  message_update(runner, { type, usage, assistantMessageEvent }) {
    if (!run.reply) return undefined;
    grow(assistantMessageEvent);
    const message = Object.assign(run.reply, { usage });
    return runner.emit({ type, message, assistantMessageEvent: { ...assistantMessageEvent, partial: message } });
  },

  async message_end(runner, event) {
    const edited = await runner.emitMessageEnd(event);
    if (edited && edited.role !== "assistant") warnOnce("in qed, message_end can replace only the model's replies");
    return edited;
  },

  async session_before_compact(runner, { type, messages, reason, focus, previousSummary, ...cut }, signal) {
    const preparation = {
      ...cut,
      messagesToSummarize: messages,
      turnPrefixMessages: [],
      isSplitTurn: false,
      previousSummary: previousSummary ?? undefined,
      fileOps: fileOps(messages),
      settings: call("settings").compaction,
    };
    const [branchEntries, willRetry] = [sessionManager.getBranch(), reason === "overflow"];
    const customInstructions = focus || undefined;
    run.isCompactionOwn = false;
    /** @type {any} */
    const result = await runner.emit({
      type,
      preparation,
      branchEntries,
      customInstructions,
      reason,
      willRetry,
      signal,
    });
    run.isCompactionOwn = Boolean(result?.compaction);
    return result;
  },

  session_compact(runner, event) {
    const compactionEntry = sessionManager.getBranch().findLast((entry) => entry.type === "compaction");
    return runner.emit({ ...event, compactionEntry, fromExtension: run.isCompactionOwn });
  },

  session_compact_failed: (runner, event) => runner.emit({ ...event, fromExtension: run.isCompactionOwn }),

  async session_before_tree(runner, { type, targetId, userWantsSummary, focus }, signal) {
    const [branch, kept] = [sessionManager.getBranch(), new Set(sessionManager.getBranch(targetId))];
    const preparation = {
      targetId,
      oldLeafId: sessionManager.getLeafId(),
      commonAncestorId: branch.findLast((entry) => kept.has(entry))?.id ?? null,
      entriesToSummarize: branch.filter((entry) => !kept.has(entry)),
      userWantsSummary,
      customInstructions: focus || undefined,
    };
    return runner.emit({ type, preparation, signal });
  },

  session_tree: (runner, event) => runner.emit({ ...event, summaryEntry: event.summaryEntry ?? undefined }),
};

/** @param {Runner} runner @param {any} event @param {AbortSignal} signal */
export function dispatch(runner, event, signal) {
  signal.addEventListener("abort", () => run.controller?.abort());
  return ADAPTERS[event.type] ? ADAPTERS[event.type](runner, event, signal) : runner.emit(event);
}
