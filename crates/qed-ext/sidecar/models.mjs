// `ctx.modelRegistry`. qed says which models there are; an extension's own requests go through pi's clients.

import { call } from "./link.mjs";
import { agent, ai, builtinModels, once } from "./pi.mjs";
import * as providers from "./providers.mjs";

/** @typedef {import("@earendil-works/pi-ai").Model<any>} Model */

/** @returns {Model[]} */
const available = () => call("models").map(providers.asRegistered);

/** @returns {Model[]} */
const catalogue = () =>
  ai()
    .getProviders()
    .flatMap((provider) => /** @type {Model[]} */ (ai().getModels(provider)));

/** @param {string} provider */
const isConfigured = (provider) => [currentModel(), ...available()].some((model) => model?.provider === provider);

const pis = once(async () => /** @type {any} */ (new (agent().ModelRegistry)(await providers.runtime())));

/** The model with all that pi's clients know of it. @param {any} registry @param {any} model */
const completed = (registry, model) => (model?.provider && registry.find(model.provider, model.id)) || model;

/** @param {string} name */
const awaited =
  (name) =>
  async (/** @type {any} */ first, /** @type {unknown[]} */ ...rest) => {
    const registry = await pis();
    return registry[name](completed(registry, first), ...rest);
  };

/** @param {string} name */
const streamed =
  (name) =>
  (/** @type {Model} */ model, /** @type {unknown[]} */ ...rest) =>
    ai().lazyStream(model, () => awaited(name)(model, ...rest));

/** @param {string[]} names @param {(name: string) => unknown} make */
const each = (names, make) => Object.fromEntries(names.map((name) => [name, make(name)]));

export const modelRegistry = {
  getAvailable: available,
  getError: () => undefined,

  getAll() {
    return [...new Map([...catalogue(), ...available()].map((it) => [`${it.provider}/${it.id}`, it])).values()];
  },

  /** @param {string} provider @param {string} id */
  find(provider, id) {
    const isIt = (/** @type {Model | undefined} */ model) => model?.provider === provider && model.id === id;
    return [currentModel()].find(isIt) ?? available().find(isIt) ?? catalogue().find(isIt);
  },

  /** @param {Model} model */
  hasConfiguredAuth: ({ provider }) => isConfigured(provider),
  /** @param {Model} model */
  isUsingOAuth: ({ provider }) => agent().readStoredCredential(provider)?.type === "oauth",
  /** @param {string} provider */
  getProviderDisplayName: (provider) => providers.registered.get(provider)?.name ?? provider,
  getRegisteredProviderIds: () => [...providers.registered.keys()],
  /** @param {string} provider */
  getRegisteredProviderConfig: (provider) => providers.registered.get(provider),

  registerProvider: providers.register,
  unregisterProvider: providers.unregister,
  registerVirtualModel: providers.registerVirtual,
  unregisterVirtualModel: providers.unregisterVirtual,

  ...each(["complete", "classify", "generateImages", "refresh", "getAvailableOfType"], awaited),
  ...each(["getApiKeyAndHeaders", "getApiKeyForProvider", "getProviderAuth"], awaited),
  ...each(["stream", "streamSimple"], streamed),
  ...each(["findOfType", "getModelOfType", "getModelsOfType", "getProvider"], (name) => {
    const registry = () =>
      /** @type {any} */ (new (agent().ModelRegistry)(providers.runtimeIfMade() ?? builtinModels()));
    return (/** @type {unknown[]} */ ...given) => registry()[name](...given);
  }),
  /** @param {string} provider */
  getProviderAuthStatus: (provider) =>
    providers.runtimeIfMade()?.getProviderAuthStatus(provider) ?? { configured: isConfigured(provider) },
  /** @param {string} provider */
  getRegisteredNativeProvider: (provider) => [providers.registered.get(provider)].find((it) => it?.getModels),
};

/** @returns {Model | undefined} */
export function currentModel() {
  const model = call("model")?.[0];
  return model && providers.asRegistered(model);
}
