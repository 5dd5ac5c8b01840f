// The extensions' tools: what qed is told of them, and running them.

import { ask, call, explain, notify, warnOnce } from "./link.mjs";
import { ai } from "./pi.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionRunner} Runner */

/** Each call's request of qed's, and how many calls it has made. @type {Map<string, { request?: number, calls: number }>} */
const running = new Map();
/** The calls that tools are making. @type {Set<{ callerId: string, name: string, input: any, onUpdate?: Function }>} */
const followers = new Set();

/** @param {Runner} runner */
export function describeTools(runner) {
  return runner.getAllRegisteredTools().flatMap(({ definition: tool }) => {
    // A provider would refuse every request.
    if (!/^[\w-]{1,64}$/.test(tool.name)) {
      warnOnce(`the tool \`${tool.name}\` is left out: a name is 1 to 64 letters, digits, \`_\` or \`-\``);
      return [];
    }
    const exposure = tool.exposure === "model-only" ? "direct" : (tool.exposure ?? "direct");
    const { name, description = "", instructions = "" } = tool.namespace ?? {};
    return {
      name: tool.name,
      description: tool.description ?? "",
      parameters: { type: "object", properties: {}, .../** @type {object} */ (tool.parameters) },
      outputSchema: tool.outputSchema,
      exposure,
      startsOn: exposure === "direct" && tool.defaultActive !== false,
      prepares: Boolean(tool.prepareArguments),
      namespace: name && [name, description, instructions],
      isReadOnly: tool.annotations?.readOnlyHint === true,
      isDestructive: tool.annotations?.destructiveHint === true,
    };
  });
}

/** A call's arguments as its tool wants them. @param {Runner} runner @param {string} name @param {any} input */
export function prepared(runner, name, input) {
  const tool = runner.getToolDefinition(name);
  if (!tool?.prepareArguments) return input;
  const toolCall = { type: "toolCall", id: "", name, arguments: tool.prepareArguments(input) };
  return ai().validateToolArguments(tool, /** @type {any} */ (toolCall));
}

/** @returns {string[]} */
export const activeTools = () => call("tools").flatMap((/** @type {any} */ tool) => (tool.isOn ? tool.name : []));

/** @param {Runner} runner */
export function allTools(runner) {
  const own = new Map(runner.getAllRegisteredTools().map((tool) => [tool.definition.name, tool]));
  return call("tools").map((/** @type {any} */ { name, spec }) => {
    const builtIn = { path: `builtin:${name}`, source: "builtin", scope: "temporary", origin: "top-level" };
    const { definition = spec, sourceInfo = builtIn } = own.get(name) ?? {};
    const { description, parameters, outputSchema, promptGuidelines, namespace, annotations } = definition;
    const exposure = definition.exposure ?? "direct";
    return {
      name,
      description,
      parameters,
      outputSchema,
      promptGuidelines,
      reachesTools: definition.reachesTools,
      namespace,
      annotations,
      exposure,
      sourceInfo,
    };
  });
}

/**
 * @param {Runner} runner @param {{ name: string, id: string, input: any, cwd: string }} toolCall
 * @param {import("./link.mjs").Request} request
 */
export async function runTool(runner, { name, id, input, cwd }, request) {
  const tool = runner.getToolDefinition(name);
  if (!tool) throw new Error(`Tool ${name} not found`);
  const context = runner.createToolContext(id, request.signal);
  // A subagent may work in a copy of the project.
  Object.defineProperty(context, "cwd", { value: cwd });
  const update = (/** @type {unknown} */ partial) => notify("update", partial, request.id);
  running.set(id, { request: request.id, calls: 0 });
  try {
    return (await tool.execute(id, input, request.signal, update, context)) ?? {};
  } finally {
    running.delete(id);
  }
}

/** `ctx.tools`. @param {Runner} runner @returns {any[]} */
export function callableTools(runner) {
  const active = activeTools();
  return allTools(runner).filter((/** @type {any} */ { name, exposure }) =>
    exposure === "direct" ? active.includes(name) : ["codemode", "deferred"].includes(exposure),
  );
}

/**
 * `ctx.executeTool`.
 * @param {import("./actions.mjs").Host} host @param {string} callerId @param {string} name @param {any} input
 * @param {{ signal?: AbortSignal, onUpdate?: Function }} [options] @returns {Promise<any>}
 */
export async function executeTool(host, callerId, name, input, { signal, onUpdate } = {}) {
  const caller = running.get(callerId);
  const toolCall = { type: "toolCall", id: `${callerId}/${caller ? ++caller.calls : 0}`, name, arguments: input };
  const follower = { callerId, name, input, onUpdate };
  try {
    if (!caller) throw new Error("the calling tool has returned");
    if (host.runner.getToolDefinition(name)?.exposure === "model-only") throw new Error(`Tool ${name} not found`);
    signal?.throwIfAborted();
    if (onUpdate && followers.add(follower).size === 1) host.publish();
    return { toolCall, ...(await ask("executeTool", [name, input], { during: caller.request, signal })) };
  } catch (error) {
    return { toolCall, result: { content: [{ type: "text", text: explain(error) }], details: {} }, isError: true };
  } finally {
    followers.delete(follower);
  }
}

/** Passes a partial result to the tool that made the call. @param {any} event */
export function passUpdate({ toolCallId, toolName, args, partialResult }) {
  for (const { callerId, name, input, onUpdate } of followers) {
    const isIts = toolCallId.startsWith(`${callerId}/`) && name === toolName;
    if (isIts && JSON.stringify(input) === JSON.stringify(args)) onUpdate?.(partialResult);
  }
}

/** The events that qed has to send for the tools' sake. @param {Runner} runner */
export const toolEvents = (runner) =>
  runner.getAllRegisteredTools().flatMap(({ definition: { prepareLoadout, directCallError } }) => {
    const wanted = {
      prepare_loadout: prepareLoadout,
      direct_call_error: directCallError,
      tool_execution_update: followers.size,
    };
    return Object.entries(wanted).flatMap(([event, isWanted]) => (isWanted ? event : []));
  });

/**
 * What each tool that is on makes of the loadout.
 * @template T @param {Runner} runner @param {(tool: any, loadout: object) => T} consult @returns {T[]}
 */
function opinions(runner, consult) {
  /** @type {[any[], string[]]} */
  const [registered, active] = [allTools(runner), activeTools()];
  const named = (/** @type {string} */ name) => registered.find((tool) => tool.name === name);
  const loadout = {
    registered,
    declared: active.map(named),
    callable: callableTools(runner),
    getExposure: (/** @type {string} */ name) => named(name)?.exposure ?? "direct",
    getNamespace: (/** @type {string} */ name) => named(name)?.namespace,
    getPromptGuidelines: (/** @type {string} */ name) => named(name)?.promptGuidelines ?? [],
  };
  return active.flatMap((name) => {
    try {
      return [consult(runner.getToolDefinition(name) ?? {}, loadout)];
    } catch (error) {
      warnOnce(`the tool \`${name}\` failed on the loadout: ${explain(error)}`);
      return [];
    }
  });
}

/** @param {Runner} runner */
export function prepareLoadout(runner) {
  const changes = opinions(runner, (tool, loadout) => tool.prepareLoadout?.(loadout) ?? {});
  const descriptions = Object.assign({}, ...changes.map((it) => it.descriptions));
  return { descriptions, hidden: changes.flatMap((it) => it.hiddenDeclarations ?? []) };
}

/** @param {Runner} runner @param {{ toolName: string }} toolCall */
export const directCallError = (runner, { toolName }) =>
  opinions(runner, (tool, loadout) => tool.directCallError?.(toolName, loadout)).find((text) => text !== undefined);
