// pi's own code. Its bundle takes some tenths of a second to load, so each part is loaded when first used.

import module from "node:module";
import { pathToFileURL } from "node:url";
import { call } from "./link.mjs";
import { metered } from "./meter.mjs";

const [modules, cache] = process.argv.splice(2);
const root = `${modules}/@earendil-works/pi-coding-agent/`;
const require = module.createRequire(root);

/** Modules that have a chunk to themselves in the pinned bundle: the chunk, and the name that it exports them by. */
const TYPEBOX = ["chunk-BK73QR35.js", "build_exports"];
const TUI = ["chunk-HXHRNNYN.js", "dist_exports"];
const EVERYTHING = ["virtual-modules-TB2JYE7P.js", "VIRTUAL_MODULES"];

/** @param {string[]} place */
const chunk = ([file, name]) => require(`./dist/bundle/chunks/${file}`)[name];

/** @template T @param {() => T} make @returns {() => T} */
export function once(make) {
  /** @type {[T] | undefined} */
  let made;
  return () => {
    made ??= [make()];
    return made[0];
  };
}

const everything = once(() => {
  /** @type {Record<string, any>} */
  const all = metered(chunk(EVERYTHING));
  all["@earendil-works/pi-coding-agent"].initTheme(call("settings").theme ?? "dark");
  return all;
});

/** @returns {typeof import("@earendil-works/pi-coding-agent")} */
export const agent = () => everything()["@earendil-works/pi-coding-agent"];

/** @returns {typeof import("@earendil-works/pi-ai/compat")} */
export const ai = () => everything()["@earendil-works/pi-ai"];

export const builtinModels = once(() => everything()["@earendil-works/pi-ai/providers/all"].builtinModels());

/** @returns {typeof import("@earendil-works/pi-tui")} */
export const tui = () => chunk(TUI);

/** A module of the package that is not in its index. @param {string} path */
export const inner = (path) => require(path);

/** What an extension gets for each of pi's imports. */
const virtualModules = {};
/** @param {string} name @param {() => unknown} get */
const provide = (name, get) => Object.defineProperty(virtualModules, name, { get, enumerable: true });
for (const name of ["typebox", "@sinclair/typebox"]) {
  provide(name, () => chunk(TYPEBOX));
  for (const part of ["compile", "value"]) provide(`${name}/${part}`, () => everything()[`typebox/${part}`]);
}
for (const scope of ["@earendil-works", "@mariozechner"]) {
  provide(`${scope}/pi-tui`, tui);
  for (const name of ["coding-agent", "agent-core", "ai", "ai/compat", "ai/models", "ai/oauth", "ai/providers/all"]) {
    provide(`${scope}/pi-${name}`, () => everything()[`@earendil-works/pi-${name}`]);
  }
}
provide("@apholdings/jensen-code", agent);
provide("@apholdings/jensen-tui", tui);
provide("@apholdings/jensen-ai", ai);
provide("@apholdings/jensen-agent-core", () => everything()["@earendil-works/pi-agent-core"]);

/** The default export of an extension's file, read afresh. @param {string} path @returns {Promise<unknown>} */
export function importExtension(path) {
  // The usual cache is in the temporary directory, to which a model's commands can write.
  const options = { moduleCache: false, fsCache: `${cache}/transpiled`, virtualModules, tryNative: false };
  return require("jiti").createJiti(`${root}index.js`, options).import(path, { default: true });
}

/** pi's loader and runner, with stand-ins for the imports that are slow or that qed does differently. */
export async function machinery() {
  const own = (/** @type {string} */ name) => ({ url: new URL(name, import.meta.url).href, shortCircuit: true });
  const hooks = module.registerHooks({
    resolve(specifier, context, next) {
      if (specifier === "../system-prompt.js") return own("prompt.mjs");
      return /\/(pi-ai|pi-mcp|theme\.js)$/.test(specifier) ? own("stand-ins.mjs") : next(specifier, context);
    },
  });
  const load = (/** @type {string} */ name) => import(pathToFileURL(`${root}dist/core/${name}.js`).href);
  const parts = await Promise.all(["extensions/loader", "extensions/runner", "event-bus"].map(load));
  hooks.deregister();
  return Object.assign({}, ...parts);
}
