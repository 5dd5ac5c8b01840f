// Has qed admit and record each request that an extension makes of a model through pi's libraries.

import { AsyncLocalStorage } from "node:async_hooks";
import { call } from "./link.mjs";

/** @typedef {(this: any, ...given: any[]) => any} Send */

/** Where each of pi's summarisers takes the function that sends its requests. */
const SUMMARISERS = { compact: 7, generateSummary: 9, generateSummaryWithUsage: 9 };

/** Set within a request that is paid for, since providers and routers call on one another. */
const paid = new AsyncLocalStorage();
let lastTab = 0;

/** @template T @param {() => T} send Makes a request that qed has counted already. */
export const prepaid = (send) => paid.run(true, send);

/** All that counts as input. What earlier replies used says nothing of this request. @param {any} context */
function messagesOf({ messages = [], input = [], ...rest }) {
  const said = [input, JSON.stringify(rest)].map((content) => ({ role: "user", content }));
  return [...said, ...messages.map((/** @type {object} */ message) => ({ ...message, usage: undefined }))];
}

/**
 * Throws if the budget has no room for the request.
 * @param {Send} send @param {(sent: any) => Promise<any>} replyOf @param {any[]} given
 */
function onTab(send, replyOf, [model, context, options]) {
  const [tab, { provider, id, cost = {} }] = [++lastTab, model];
  const rates = [cost.input, cost.output, cost.cacheRead, cost.cacheWrite].map((rate) => rate ?? 0);
  // pi adds room for thinking to the limit that it is given.
  const maxTokens = options?.reasoning ? undefined : options?.maxTokens;
  const sizes = { longestReply: model.maxTokens, maxTokens, messages: messagesOf(context) };
  const limit = call("admit", { tab, provider, id, rates, ...sizes });
  const limited = (/** @type {any} */ it) =>
    limit ? { ...it, maxTokens: Math.min(limit, it?.maxTokens ?? limit) } : it;
  const record = (/** @type {any} */ reply) => {
    const { usage, stopReason = "error", content } = reply ?? {};
    call("record", [tab, { usage, stopReason, content }]);
  };
  try {
    const sent = prepaid(() => send(limited(model), context, limited(options)));
    replyOf(sent).then(record, record);
    return sent;
  } catch (error) {
    record(undefined);
    throw error;
  }
}

/** pi's modules, with every function that sends a request on the meter. @param {Record<string, any>} modules */
export function metered(modules) {
  const [ai, agent] = ["ai", "coding-agent"].map((name) => ({ ...modules[`@earendil-works/pi-${name}`] }));
  // A virtual model hands the request to a real one.
  const isFree = (/** @type {any} */ model) => paid.getStore() || model?.api === "pi-virtual";
  /** @param {Send} send @returns {Send} */
  const streamed = (send) =>
    function (...given) {
      if (isFree(given[0])) return send.apply(this, given);
      return ai.lazyStream(given[0], async () => onTab(send.bind(this), (stream) => stream.result(), given));
    };
  /** @param {Send} send @returns {Send} */
  const awaited = (send) =>
    async function (...given) {
      return isFree(given[0]) ? send.apply(this, given) : onTab(send.bind(this), (reply) => reply, given);
    };

  for (const holder of [ai, agent.ModelRuntime.prototype]) {
    for (const name of Object.getOwnPropertyNames(holder)) {
      if (/^stream(?!Deferred)/.test(name)) holder[name] = streamed(holder[name]);
      if (/^(classify|generate(Chat)?Images)/.test(name)) holder[name] = awaited(holder[name]);
    }
  }
  ai.complete = (/** @type {unknown[]} */ ...given) => ai.stream(...given).result();
  ai.completeSimple = (/** @type {unknown[]} */ ...given) => ai.streamSimple(...given).result();
  const plain = { ...agent };
  for (const [name, at] of Object.entries(SUMMARISERS)) {
    agent[name] = (/** @type {unknown[]} */ ...given) =>
      plain[name](...Object.assign(given, { [at]: given[at] ?? ai.streamSimple }));
  }
  agent.generateBranchSummary = (/** @type {unknown} */ entries, /** @type {any} */ options) =>
    plain.generateBranchSummary(entries, { ...options, streamFn: options.streamFn ?? ai.streamSimple });
  const own = { "@earendil-works/pi-ai": ai, "@earendil-works/pi-ai/compat": ai };
  return { ...modules, ...own, "@earendil-works/pi-coding-agent": agent };
}
