// What pi's loader and runner import, loaded only once it is used.

import { agent, ai, inner } from "./pi.mjs";

const THEME = Symbol.for("@earendil-works/pi-coding-agent:theme");

/** @type {import("@earendil-works/pi-coding-agent").Theme} */
export const theme = new Proxy(/** @type {any} */ ({}), {
  get(_, key) {
    agent();
    return Reflect.get(globalThis, THEME)[key];
  },
});

/** @param {import("@earendil-works/pi-coding-agent").Theme} chosen */
export function setTheme(chosen) {
  agent();
  Reflect.set(globalThis, THEME, chosen);
}

/** @param {any} messages */
export const getCurrentSystemMessage = (messages) => ai().getCurrentSystemMessage(messages);

const mcp = () => inner("../pi-mcp/dist/index.js");

/** @param {string} name */
export const mcpNamespace = (name) => mcp().mcpNamespace(name);

/** @param {unknown[]} given */
export const validateMcpServerConfig = (...given) => mcp().validateMcpServerConfig(...given);
