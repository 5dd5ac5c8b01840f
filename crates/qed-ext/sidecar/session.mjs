// `ctx.sessionManager`: a copy of qed's session, brought up to date whenever it is read.

import { dirname } from "node:path";
import { call } from "./link.mjs";
import { agent } from "./pi.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").SessionEntry} Entry */

/** @type {Map<string, Entry>} */
const byId = new Map();
/** @type {{ id?: string, last?: string }} */
let known = {};

const facts = () => call("session", {});

/** Returns the leaf's id. @returns {string | null} */
function catchUp() {
  const { header, leaf, entries } = call("session", { ...known, wantsEntries: true });
  if (header.id !== known.id) byId.clear();
  for (const entry of entries) byId.set(entry.id, entry);
  known = { id: header.id, last: entries.at(-1)?.id ?? (byId.size ? known.last : undefined) };
  return leaf;
}

/** pi's own, on the same entries. */
function projected() {
  const [leaf, { header }] = [catchUp(), facts()];
  const manager = agent().SessionManager.inMemory(header.cwd, undefined, [
    sessionManager.getHeader(),
    ...byId.values(),
  ]);
  if (leaf) manager.branch(leaf);
  return manager;
}

/** @param {object} entry @returns {string} */
export const append = (entry) => call("append", entry);

/** @param {string} name */
const refuse = (name) => () => {
  throw new Error(`qed does not support sessionManager.${name}()`);
};

export const sessionManager = {
  getCwd: () => facts().header.cwd,
  getSessionId: () => facts().header.id,
  getSessionFile: () => facts().file ?? undefined,
  getSessionDir: () => (facts().file ? dirname(facts().file) : ""),
  getSessionName: () => facts().name ?? undefined,
  getHeader: () => ({ type: "session", ...facts().header }),
  getLeafId: () => facts().leaf,
  isPersisted: () => Boolean(facts().file),
  getLeafEntry: () => byId.get(catchUp() ?? ""),
  getEntryCount: () => sessionManager.getEntries().length,

  /** @returns {Entry[]} */
  getEntries() {
    catchUp();
    return [...byId.values()];
  },

  /** @param {string} id */
  getEntry(id) {
    catchUp();
    return byId.get(id);
  },

  /** @param {string} [fromId] */
  getBranch(fromId) {
    const [leaf, branch] = [catchUp(), /** @type {Set<Entry>} */ (new Set())];
    let entry = byId.get(fromId ?? leaf ?? "");
    // A damaged file can have a loop.
    for (; entry && !branch.has(entry); entry = byId.get(entry.parentId ?? "")) branch.add(entry);
    return [...branch].reverse();
  },

  /** @param {string} id */
  getLabel(id) {
    const labels = sessionManager.getEntries().filter((entry) => entry.type === "label");
    return labels.findLast((entry) => entry.targetId === id)?.label;
  },

  /** @param {string} id @returns {Entry[]} */
  getChildren: (id) => sessionManager.getEntries().filter((entry) => entry.parentId === id),
  getTree: () => projected().getTree(),
  buildContextEntries: () => projected().buildContextEntries(),
  buildSessionProjection: () => projected().buildSessionProjection(),
  buildSessionContext: () => projected().buildSessionContext(),

  /** @param {object} message */
  appendMessage: (message) => append({ type: "message", message }),
  /** @param {string} customType @param {unknown} [data] */
  appendCustomEntry: (customType, data) => append({ type: "custom", customType, data }),
  /** @param {string} customType @param {unknown} content @param {boolean} display @param {unknown} [details] */
  appendCustomMessageEntry: (customType, content, display, details) =>
    append({ type: "custom_message", customType, content, display, details }),
  /** @param {string} name */
  appendSessionInfo: (name) => append({ type: "session_info", name: name.replace(/[\r\n]+/g, " ").trim() }),
  /** @param {string} targetId @param {string | undefined} label */
  appendLabelChange(targetId, label) {
    if (!sessionManager.getEntry(targetId)) throw new Error(`Entry ${targetId} not found`);
    return append({ type: "label", targetId, label });
  },

  ...Object.fromEntries(
    [
      "branch",
      "branchWithSummary",
      "createBranchedSession",
      "newSession",
      "resetLeaf",
      "setSessionFile",
      "_rewriteFile",
    ].map((name) => [name, refuse(name)]),
  ),
};
