// `ctx.ui`, as far as it is plain data: dialogs, notices, statuses and widgets of lines. Names are those of pi's RPC.

import { ask, show, warnOnce } from "./link.mjs";
import { theme } from "./stand-ins.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionUIContext} UI */

/** @param {object} dialog @param {import("@earendil-works/pi-coding-agent").ExtensionUIDialogOptions} [options] */
async function put(dialog, { signal, timeout } = {}) {
  if (signal?.aborted) return undefined;
  const limits = [signal, timeout ? AbortSignal.timeout(timeout) : undefined].filter((limit) => limit !== undefined);
  return ask("dialog", dialog, { signal: AbortSignal.any(limits) });
}

/** @param {string} what */
const lacking = (what) => () => void warnOnce(`an extension uses ${what}, which qed cannot show here`);

/** @type {UI} */
export const plainUI = {
  select: (title, options, limits) => put({ kind: "select", title, options }, limits),
  confirm: async (title, message = "", limits) => (await put({ kind: "confirm", title, message }, limits)) === true,
  input: (title, _placeholder, limits) => put({ kind: "input", title }, limits),
  editor: (title, prefill = "") => put({ kind: "editor", title, prefill }),
  notify: (message, notifyType) => show("notify", { message, notifyType }),
  setStatus: (statusKey, statusText) => show("setStatus", { statusKey, statusText }),
  setTitle: (title) => show("setTitle", { title }),
  setEditorText: (text) => show("set_editor_text", { text }),
  pasteToEditor: (text) => show("set_editor_text", { text }),
  setWidget(widgetKey, content, options) {
    if (typeof content === "function") return lacking("a widget component")();
    show("setWidget", { widgetKey, widgetLines: content, widgetPlacement: options?.placement });
  },
  custom: async () => /** @type {any} */ (lacking("ui.custom()")()),
  theme,

  // As in pi, a client of the RPC mode is not troubled with how a terminal would look.
  onTerminalInput: () => () => {},
  setWorkingMessage() {},
  setWorkingVisible() {},
  setWorkingIndicator() {},
  setHiddenThinkingLabel() {},
  setFooter() {},
  setHeader() {},
  addAutocompleteProvider() {},
  setEditorComponent() {},
  setToolsExpanded() {},
  getEditorText: () => "",
  getEditorComponent: () => undefined,
  getToolsExpanded: () => false,
  getAllThemes: () => [],
  getTheme: () => undefined,
  setTheme: () => ({ success: false, error: "there is no screen" }),
};
