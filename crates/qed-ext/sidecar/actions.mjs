// What `pi` and `ctx` can do, in terms of qed's session and commands.

import { custom, run, screen, split } from "./events.mjs";
import { ask, call, explain, notify } from "./link.mjs";
import { currentModel } from "./models.mjs";
import { buildSystemPrompt, promptOptions } from "./prompt.mjs";
import { append, sessionManager } from "./session.mjs";
import { activeTools, allTools, callableTools, executeTool } from "./tools.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionRunner} Runner */
/**
 * @typedef {object} Host
 * @property {Runner} runner
 * @property {() => void} publish Tells qed what is registered.
 * @property {(name: string, text: string, signal?: AbortSignal) => Promise<void>} command
 * @property {Function} [setup] For the session that is about to start.
 * @property {typeof import("./renderers.mjs")} [renderers] Only with a screen.
 */

/** What an extension set going without waiting for it. @type {Set<Promise<unknown>>} */
const unfinished = new Set();
/** The level that was asked for, until qed has it. @type {string | undefined} */
let wantedLevel;

/** @param {string} what @param {Promise<unknown>} work */
function inBackground(what, work) {
  const watched = work
    .catch((error) => notify("warn", `${what}: ${explain(error)}`))
    .finally(() => unfinished.delete(watched));
  unfinished.add(watched);
}

/** Returns once qed has what was set going, so that it does not take an extension for done too early. */
export async function handedOver() {
  while (unfinished.size) await Promise.all(unfinished);
}

/** Runs one of qed's slash commands. @param {string} name @param {string[]} words @param {string[]} flags */
function obey(name, words = [], flags = []) {
  return ask(["model", "thinking"].includes(name) ? "switchModel" : "command", [name, { words, flags }]);
}

/** @param {any} message @param {{ triggerTurn?: boolean, deliverAs?: string }} [options] */
function sendMessage(message, { triggerTurn, deliverAs } = {}) {
  const triggers = triggerTurn ?? !call("isIdle");
  const when = deliverAs === "nextTurn" ? deliverAs : triggers ? (deliverAs ?? "steer") : "quietly";
  call("send", { message: custom(message), when });
}

/** @param {Host} host @param {any} given @param {{ deliverAs?: string, expandPromptTemplates?: boolean }} [options] */
async function sendUserMessage(host, given, { deliverAs, expandPromptTemplates } = {}) {
  const [, name = "", rest = ""] = split(given).text.match(/^\/(\S+)\s*(.*)$/s) ?? [];
  if (expandPromptTemplates && host.runner.getCommand(name)) {
    return void host.command(name, rest).catch((error) => notify("warn", `/${name}: ${explain(error)}`));
  }
  const behavior = call("isIdle") ? undefined : deliverAs;
  if (!call("isIdle") && !behavior) throw new Error("the agent is at work; give deliverAs, as steer or followUp");
  const content = (await screen(host.runner, given, "extension", behavior)) ?? [];
  const text = content.find((part) => part.type === "text");
  if (expandPromptTemplates && text) text.text = await ask("expand", text.text);
  if (content.length)
    call("send", { message: { role: "user", content, timestamp: Date.now() }, when: behavior ?? "followUp" });
}

/** @param {Runner} runner */
function commands(runner) {
  const own = runner.getRegisteredCommands().map(({ invocationName, description, sourceInfo }) => {
    return { name: invocationName, description, source: "extension", sourceInfo };
  });
  const others = call("commands").flatMap((/** @type {any} */ { name, summary, kind }) => {
    const sourceInfo = { path: name, source: "local", scope: "user", origin: "top-level" };
    return kind === "command"
      ? []
      : { name, description: summary, source: kind === "skill" ? kind : "prompt", sourceInfo };
  });
  return [...own, ...others];
}

/** @param {Host} host @param {Promise<{ cancelled: boolean }>} moving @param {Function} [withSession] */
async function moved(host, moving, withSession) {
  const { cancelled } = await moving;
  if (cancelled || !withSession) return { cancelled };
  const context = Object.assign(host.runner.createCommandContext(), {
    sendMessage: async (/** @type {any} */ message, /** @type {any} */ options) => {
      sendMessage(message, options);
      await ask("converse");
    },
    sendUserMessage: async (/** @type {any} */ content, /** @type {any} */ options) => {
      await sendUserMessage(host, content, options);
      await ask("converse");
    },
  });
  await withSession(context);
  return { cancelled };
}

/** @param {Host} host */
export function bind(host) {
  const { runner } = host;
  runner.bindCore(
    {
      sendMessage(message, options) {
        host.renderers?.drawMessage(runner, custom(message));
        sendMessage(message, options);
      },
      sendUserMessage: (content, options) => inBackground("sendUserMessage", sendUserMessage(host, content, options)),
      appendEntry(customType, data) {
        const id = sessionManager.appendCustomEntry(customType, data);
        host.renderers?.drawEntry(runner, customType, id);
      },
      appendUsage: (record) => append({ type: "usage", ...record }),
      setSessionName: sessionManager.appendSessionInfo,
      getSessionName: sessionManager.getSessionName,
      setLabel: sessionManager.appendLabelChange,
      getActiveTools: activeTools,
      getAllTools: () => allTools(runner),
      setActiveTools: (names) => call("setTools", names),
      refreshTools: host.publish,
      getSettings: () => call("settings"),
      getCommands: () => commands(runner),
      setModel: ({ provider, id }) => obey("model", [`${provider}/${id}`]).then(Boolean, () => false),
      getThinkingLevel: () => wantedLevel ?? call("model")?.[1] ?? "off",
      setThinkingLevel(level) {
        wantedLevel = level;
        const told = obey("thinking", [level], ["--nearest"]).catch((error) => notify("warn", explain(error)));
        told.finally(() => {
          wantedLevel = wantedLevel === level ? undefined : wantedLevel;
        });
      },
    },
    {
      getModel: currentModel,
      getScopedModels: () => call("scopedModels"),
      isIdle: () => call("isIdle"),
      isProjectTrusted: () => call("isTrusted"),
      getSignal: () => run.controller?.signal,
      abort: () => call("abort"),
      hasPendingMessages: () => call("hasPending"),
      shutdown: () => call("quit"),
      getContextUsage() {
        const [contextWindow, tokens] = [currentModel()?.contextWindow, call("tokens")];
        return contextWindow ? { tokens, contextWindow, percent: (tokens * 100) / contextWindow } : undefined;
      },
      compact({ customInstructions, onComplete, onError } = {}) {
        const fail = onError ?? ((error) => notify("warn", `compact: ${explain(error)}`));
        obey("compact", customInstructions ? [customInstructions] : []).then(({ data }) => onComplete?.(data), fail);
      },
      getSystemPrompt: () => run.prompt ?? buildSystemPrompt(promptOptions(runner)),
      getSystemPromptOptions: () => promptOptions(runner),
      executeTool: (...given) => executeTool(host, ...given),
      getCallableTools: () => callableTools(runner),
    },
  );

  runner.bindCommandContext({
    waitForIdle: () => handedOver().then(() => ask("converse")),
    newSession({ parentSession, setup, withSession } = {}) {
      host.setup = setup;
      const moving = obey("new", [], parentSession ? [`--parent=${parentSession}`] : []);
      return moved(
        host,
        moving.finally(() => delete host.setup),
        withSession,
      );
    },
    fork: (id, { position, withSession } = {}) =>
      moved(host, obey("fork", [id], position === "at" ? ["--at"] : []), withSession),
    switchSession: (path, { withSession } = {}) => moved(host, obey("resume", [path]), withSession),
    async navigateTree(id, { summarize, customInstructions, label } = {}) {
      const entry = sessionManager.getEntry(id);
      const isPrompt = entry?.type === "message" && entry.message.role === "user";
      const flags = [...(isPrompt ? ["--before"] : []), ...(summarize ? ["--summarize"] : [])];
      const { cancelled } = await obey(
        "tree",
        summarize && customInstructions ? [id, customInstructions] : [id],
        flags,
      );
      const leaf = sessionManager.getLeafEntry();
      const summary = summarize && leaf?.type === "branch_summary" ? leaf : undefined;
      if (label && !cancelled) sessionManager.appendLabelChange(summary?.id ?? id, label);
      return { cancelled };
    },
    reload: () => obey("reload").then(() => {}),
  });
}
