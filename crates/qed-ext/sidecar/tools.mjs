// The extensions' tools: what qed is told of them, and running them.

import { ask, call, explain, notify, warnOnce } from "./link.mjs";
import { ai } from "./pi.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionRunner} Runner */

/** The request of qed's under which each call runs. @type {Map<string, number | undefined>} */
const running = new Map();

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
  running.set(id, request.id);
  try {
    return (await tool.execute(id, input, request.signal, update, context)) ?? {};
  } finally {
    running.delete(id);
  }
}

/** `ctx.executeTool`. @param {string} callerId @param {string} name @param {any} input @returns {Promise<any>} */
export async function executeTool(callerId, name, input) {
  const toolCall = { type: "toolCall", id: `${callerId}/0`, name, arguments: input };
  try {
    if (!running.has(callerId)) throw new Error("the calling tool has returned");
    return { toolCall, ...(await ask("executeTool", [name, input], { during: running.get(callerId) })) };
  } catch (error) {
    return { toolCall, result: { content: [{ type: "text", text: explain(error) }], details: {} }, isError: true };
  }
}

/** The events by which qed asks for what the tools have to say of the loadout. @param {Runner} runner */
export const loadoutEvents = (runner) =>
  runner.getAllRegisteredTools().flatMap(({ definition: { prepareLoadout, directCallError } }) => {
    return [...(prepareLoadout ? ["prepare_loadout"] : []), ...(directCallError ? ["direct_call_error"] : [])];
  });

/**
 * What each tool that is on makes of the loadout.
 * @template T @param {Runner} runner @param {(tool: any, loadout: object) => T} consult @returns {T[]}
 */
function opinions(runner, consult) {
  /** @type {[any[], string[]]} */
  const [registered, active] = [allTools(runner), activeTools()];
  const named = (/** @type {string} */ name) => registered.find((tool) => tool.name === name);
  const isCallable = (/** @type {any} */ { name, exposure }) =>
    exposure === "direct" ? active.includes(name) : ["codemode", "deferred"].includes(exposure);
  const loadout = {
    registered,
    declared: active.map(named),
    callable: registered.filter(isCallable),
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
