// Loads the extensions, tells qed what they have registered, and answers qed's requests.

import { fileURLToPath } from "node:url";
import { bind, handedOver } from "./actions.mjs";
import { shareEnvironment } from "./environment.mjs";
import { beginRun, dispatch, endRun, subscriptions } from "./events.mjs";
import { call, explain, listen, notify, serve, warnOnce } from "./link.mjs";
import { loginCommands } from "./logins.mjs";
import { modelRegistry } from "./models.mjs";
import { importExtension, machinery } from "./pi.mjs";
import * as providers from "./providers.mjs";
import { sessionManager } from "./session.mjs";
import { describeTools, runTool, toolEvents } from "./tools.mjs";
import { plainUI } from "./ui.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").Extension} Extension */
/** @typedef {{ files: string[], cwd: string, mode: any, flags: [string, string | null][] }} Launch */

const PENDING_TOOLS_MS = 10_000;
const pi = await machinery();

/** @type {{ launch: Launch, hasUI: boolean, hasMcp: boolean, reserved: string[] }} */
let given;
/** @type {Extension[]} */
let extensions = [];
/** @type {import("@earendil-works/pi-coding-agent").ExtensionRuntime} */
let runtime;
/** @type {"loading" | "loaded" | "started"} */
let stage = "loading";
/** Only with a screen. @type {typeof import("./screen.mjs") | undefined} */
let screen;

/** @type {import("./actions.mjs").Host} */
const host = {
  runner: /** @type {any} */ (undefined),

  publish() {
    if (stage === "loading") return;
    if (providers.isUnprepared()) providers.prepare().then(host.publish);
    const commands = [...offered(), ...loginCommands()].map(([name, command]) => [name, command.description ?? ""]);
    const [events, tools] = [[...subscriptions(extensions), ...toolEvents(host.runner)], describeTools(host.runner)];
    if (tools.some((tool) => tool.prepares)) events.push("tool_call");
    if (host.renderers) events.push(...host.renderers.events(host.runner));
    if (stage === "started") screen?.refresh(extensions.some(({ shortcuts }) => shortcuts.size > 0));
    // An extension that handles this event connects them itself.
    const listed = host.runner.hasHandlers("mcp_servers_change") ? [] : runtime.mcpServers.list();
    const servers = Object.fromEntries(listed.map(({ name, config }) => [name, config]));
    call("register", { events, tools, commands, servers, providers: providers.forCatalogue() });
  },

  async command(name, text, signal) {
    const command = offered().get(name) ?? host.runner.getCommand(name) ?? new Map(loginCommands(signal)).get(name);
    if (!command) throw new Error("no extension has this command any more");
    await command.handler(text, host.runner.createCommandContext());
  },
};

/** The commands, under the names by which qed offers them. */
function offered() {
  const named = host.runner.getRegisteredCommands().map((command) => {
    const name = command.invocationName;
    if (!given.reserved.includes(name.toLowerCase())) return /** @type {const} */ ([name, command]);
    warnOnce(`/${name} is qed's own, so the extension's is /${name}:1`);
    return /** @type {const} */ ([`${name}:1`, command]);
  });
  return new Map(named);
}

/** The API, with qed hearing of each handler and command that comes late. @param {any} api */
function observed(api) {
  for (const name of ["on", "registerCommand", "registerShortcut", "registerMarkdownTransformer"]) {
    const plain = api[name];
    api[name] = (/** @type {unknown[]} */ ...all) => {
      const result = plain(...all);
      host.publish();
      return result;
    };
  }
  return api;
}

function applyFlags() {
  const known = host.runner.getFlags();
  for (const [name, value] of given.launch.flags) {
    const type = known.get(name)?.type;
    if (!type) throw new Error(`neither qed nor an extension has the flag --${name}`);
    if (type === "string" && value === null) throw new Error(`--${name} needs a value`);
    if (type === "boolean" && value !== null) throw new Error(`--${name} takes no value; put it after the prompt`);
    runtime.flagValues.set(name, value ?? true);
  }
}

/** Makes the extensions anew. What the earlier ones hold of `pi` and `ctx` throws from now on. */
async function load() {
  const { files, cwd, mode } = given.launch;
  const [bus, faults] = [pi.createEventBus(), /** @type {string[]} */ ([])];
  host.runner?.invalidate();
  [stage, extensions, runtime] = ["loading", [], pi.createExtensionRuntime()];
  for (const path of files) {
    try {
      const factory = await importExtension(path);
      if (typeof factory !== "function") throw new Error("its default export is not a function");
      extensions.push(
        await pi.loadExtensionFromFactory((/** @type {any} */ api) => factory(observed(api)), cwd, bus, runtime, path),
      );
    } catch (error) {
      faults.push(`cannot load ${path}: ${explain(error)}`);
    }
  }
  host.runner = new pi.ExtensionRunner(extensions, runtime, cwd, sessionManager, modelRegistry);
  host.runner.onError(({ extensionPath, event, error }) => notify("warn", `${extensionPath}: ${event}: ${error}`));
  host.runner.setUIContext(given.hasUI ? (screen?.screenUI ?? plainUI) : undefined, mode);
  screen?.reset(host.runner);
  host.renderers?.forget();
  // pi calls this whenever the servers have changed.
  if (given.hasMcp) host.runner.reportUnhandledMcpServers = host.publish;
  bind(host);
  if (providers.isUnprepared()) await providers.prepare();
  stage = "loaded";
  host.publish();
  if (faults.length) throw new Error(faults.join("\n"));
  applyFlags();
}

/** @param {any} event */
async function start({ reason, previousSessionFile }) {
  if (stage === "started") await load();
  stage = "started";
  host.publish();
  await screen?.measured();
  await host.setup?.(sessionManager);
  await host.runner.emit({ type: "session_start", reason, previousSessionFile: previousSessionFile ?? undefined });
  host.runner.reportUnhandledMcpServers();
  host.renderers?.drawHistory(host.runner);
  const found = await host.runner.emitResourcesDiscover(given.launch.cwd, reason === "reload" ? reason : "startup");
  const paths = (/** @type {{ path: string }[]} */ list) => list.map(({ path }) => path);
  return { skills: paths(found.skillPaths), templates: paths(found.promptPaths), themes: paths(found.themePaths) };
}

/** Whether the project is trusted and whether to remember that, if a handler says. @param {any} event */
async function judgeTrust(event) {
  const { cwd, mode, hasUI, ui } = host.runner.createContext();
  const { result, errors } = await pi.emitProjectTrustEvent({ extensions }, event, { cwd, mode, hasUI, ui });
  for (const error of errors) host.runner.emitError(error);
  return result && [result.trusted === "yes", result.remember === true];
}

/** Tools that an extension has promised get a while to arrive. */
async function pendingTools() {
  const promised = [...runtime.pendingNamespaces.values()].map(({ ready }) => ready);
  if (promised.length)
    await Promise.race([Promise.allSettled(promised), new Promise((done) => setTimeout(done, PENDING_TOOLS_MS))]);
}

/** @param {import("./link.mjs").Handler} handler @returns {import("./link.mjs").Handler} */
const whole = (handler) => async (params, request) => {
  const result = await handler(params, request);
  shareEnvironment();
  await handedOver();
  return result;
};

serve({
  async load(params) {
    given = params;
    if (given.launch.mode === "tui") {
      [screen, host.renderers] = await Promise.all([import("./screen.mjs"), import("./renderers.mjs")]);
    }
    return load();
  },
  start: whole(start),
  end: ({ reason, targetSessionFile }) =>
    host.runner.emit({ type: "session_shutdown", reason, targetSessionFile: targetSessionFile ?? undefined }),
  exit: () => void setImmediate(() => process.exit(0)),
  event: whole((event, { signal }) => {
    if (event.type === "project_trust") return judgeTrust(event);
    host.renderers?.watch(host.runner, event);
    return dispatch(host.runner, event, signal);
  }),
  screen(message) {
    screen?.hear(message);
    host.renderers?.followScreen();
  },
  command: whole(({ name, text }, { signal }) => host.command(name, text, signal)),
  tool: whole((toolCall, request) => runTool(host.runner, toolCall, request)),
  beginRun: whole(async (trigger) => {
    await pendingTools();
    const opening = await beginRun(host.runner, trigger);
    for (const message of opening.messages) host.renderers?.drawMessage(host.runner, message);
    return opening;
  }),
  endRun,
});

process.argv[1] = fileURLToPath(new URL("relaunch.mjs", import.meta.url));
// One extension's stray error should not take the others' guards with it.
for (const name of ["uncaughtException", "unhandledRejection"]) {
  process.on(name, (error) => notify("warn", `an extension failed: ${explain(error)}`));
}
providers.watch(host.publish);
listen();
