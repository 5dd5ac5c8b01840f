// Providers and virtual models. One that is only data goes into qed's catalogue. One with code stays here, and qed
// reaches it as it would any server that speaks pi's own format, on loopback, under a secret path.

import { explain } from "./link.mjs";
import { prepaid } from "./meter.mjs";
import { agent, once } from "./pi.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ModelRuntime} Runtime */
/** @typedef {import("node:http").IncomingMessage} Request */
/** @typedef {import("node:http").ServerResponse} Response */

const DATA = ["baseUrl", "api", "apiKey", "authHeader", "headers", "models"];
const MODEL = ["id", "name", "reasoning", "input", "cost", "contextWindow", "maxTokens", "thinkingLevelMap"];

/** @type {Map<string, any>} */
export const registered = new Map();
/** @type {Map<string, any>} */
const virtual = new Map();
/** The state of each virtual model, and the route that it last took. @type {Map<string, any>} */
const routes = new Map();
/** @type {((runtime: Runtime) => void)[]} */
const changes = [];
/** @type {Runtime | undefined} */
let made;
let address = "";
let onChange = () => {};

/** @param {any} from @param {string[]} keys */
const picked = (from, keys) => Object.fromEntries(keys.flatMap((key) => (key in from ? [[key, from[key]]] : [])));

/** @param {any} config */
const hasCode = (config) => Boolean(config.streamSimple || config.oauth || config.refreshModels || config.getModels);

export const runtimeIfMade = () => made;

export const runtime = once(async () => {
  made = await agent().ModelRuntime.create({ allowModelNetwork: false });
  for (const change of changes) change(made);
  return made;
});

/** @param {(runtime: Runtime) => void} apply */
function change(apply) {
  if (made) apply(made);
  else changes.push(apply);
  onChange();
}

/** @param {() => void} listener */
export function watch(listener) {
  onChange = listener;
}

/** @param {any} provider A name, or a whole provider. @param {any} [config] */
export function register(provider, config) {
  const name = config ? provider : provider.id;
  registered.set(name, config ? { ...registered.get(name), ...config } : provider);
  change((runtime) => (config ? runtime.registerProvider(name, config) : runtime.registerNativeProvider(provider)));
}

/** @param {string} name */
export function unregister(name) {
  registered.delete(name);
  change((runtime) => runtime.unregisterProvider(name));
}

/** @param {any} definition */
export function registerVirtual(definition) {
  virtual.set(`${definition.provider}/${definition.id}`, definition);
  change((runtime) => runtime.registerVirtualModel(definition));
}

/** @param {string} provider @param {string} id */
export function unregisterVirtual(provider, id) {
  virtual.delete(`${provider}/${id}`);
  change((runtime) => runtime.unregisterVirtualModel(provider, id));
}

/** A model of qed's, without the detour that it may take through this process. @param {any} model */
export const asRegistered = (model) =>
  (model.baseUrl === `${address}/${model.provider}` && made?.getModel(model.provider, model.id)) || model;

const needsServer = () => virtual.size > 0 || [...registered.values()].some(hasCode);

/** Whether something that is registered still waits for `prepare`. */
export const isUnprepared = () => !address && needsServer();

export const prepare = once(async () => {
  const [{ createServer }] = await Promise.all([import("node:http"), runtime()]);
  const secret = crypto.randomUUID();
  const server = createServer((request, response) => {
    const [, given, provider = ""] = request.url?.split("/") ?? [];
    if (given === secret) answer(decodeURIComponent(provider), request, response);
    else response.writeHead(404).end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(undefined)));
  address = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/${secret}`;
});

/** As `models.json` would have them. */
export function forCatalogue() {
  /** @type {Record<string, any>} */
  const all = {};
  /** @param {string} name @param {readonly any[]} models */
  const served = (name, models) => {
    const route = { api: "pi-messages", baseUrl: `${address}/${name}` };
    const listed = models.map((model) => ({ ...picked(model, MODEL), ...route }));
    all[name] = {
      ...(all[name] ?? { apiKey: "extension", signsInItself: true }),
      models: [...(all[name]?.models ?? []), ...listed],
    };
  };
  for (const [name, config] of registered) {
    if (!hasCode(config)) all[name] = picked(config, DATA);
    else if (address) served(name, made?.getModels(name).filter((it) => !virtual.has(`${name}/${it.id}`)) ?? []);
  }
  for (const { provider, id, name, contextWindow, maxTokens, input, thinkingLevels } of address
    ? virtual.values()
    : []) {
    // Its key must not take the place of a real provider's.
    if (!all[provider] && made?.getModels(provider).some((it) => !virtual.has(`${provider}/${it.id}`)))
      all[provider] = {};
    served(provider, [{ id, name, contextWindow, maxTokens, input, reasoning: (thinkingLevels?.length ?? 0) > 1 }]);
  }
  return all;
}

/** The model that takes a request, and how hard it thinks. @param {string} key @param {any} body @param {AbortSignal} signal */
async function route(key, { context, options }, signal) {
  const [provider = "", ...id] = key.split("/");
  const model = made?.getModel(provider, id.join("/"));
  if (!model) throw new Error(`no extension provides ${key}`);
  if (!virtual.has(key)) return { model, thinkingLevel: options.reasoning };
  const { state, ...previous } = routes.get(key) ?? {};
  const reason = context.messages.at(-1)?.role === "user" ? "user" : "continuation";
  const asked = { model, thinkingLevel: options.reasoning ?? "off", reason, state, messages: context.messages, signal };
  const chosen = await virtual.get(key).route({ ...asked, previous: previous.model && previous });
  routes.set(key, { state, ...chosen });
  return { ...chosen, model: made?.getModel(chosen.model.provider, chosen.model.id) ?? chosen.model };
}

/** An event as it goes over the wire, where it does not carry the whole reply. @param {any} event */
function onTheWire({ partial, message, error, ...event }) {
  const [block, whole] = [partial?.content[event.contentIndex], message ?? error];
  if (whole) return { ...event, ...picked(whole, ["usage", "responseId", "errorMessage"]) };
  if (event.type === "toolcall_start") return { ...event, id: block?.id, toolName: block?.name };
  return { ...event, contentSignature: block?.textSignature ?? block?.thinkingSignature, redacted: block?.redacted };
}

/** @param {string} provider @param {Request} request @param {Response} response */
async function answer(provider, request, response) {
  const hangUp = new AbortController();
  response.on("close", () => hangUp.abort()).writeHead(200, { "content-type": "text/event-stream" });
  const send = (/** @type {object} */ event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
  try {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
    const { model, thinkingLevel } = await route(`${provider}/${body.model}`, body, hangUp.signal);
    const maxTokens = Math.min(body.options.maxTokens ?? model.maxTokens, model.maxTokens);
    const reasoning = thinkingLevel === "off" ? undefined : thinkingLevel;
    // qed has stripped what the model cannot read, and has named the detour in place of the model's own format.
    const own = (/** @type {any} */ it) =>
      it.role === "assistant" && it.provider === model.provider ? { ...it, api: model.api } : it;
    const context = { messages: body.context.messages.map(own) };
    const options = { ...body.options, maxTokens, reasoning, signal: hangUp.signal };
    const sender = await runtime();
    for await (const event of prepaid(() => sender.streamSimple(model, context, options))) send(onTheWire(event));
  } catch (error) {
    send({ type: "error", reason: "error", errorMessage: explain(error) });
  }
  response.end();
}
