// `ctx.ui` on qed's screen, and the keys that qed passes on.

import { suggest } from "./arguments.mjs";
import { bytesOf } from "./keys.mjs";
import { ask, call, explain, notify, show, warnOnce } from "./link.mjs";
import { point } from "./mouse.mjs";
import { agent, inner, tui as piTui } from "./pi.mjs";
import { clear, focused, keybindings, render, requestRender, showOverlay, stage, tui, view } from "./stage.mjs";
import { setTheme, theme } from "./stand-ins.mjs";
import { plainUI } from "./ui.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionUIContext} UI */
/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionRunner} Runner */
/** @typedef {import("./stage.mjs").Component} Component */

/** qed's own shortcuts, which an extension's editor hands back. */
const ACTIONS =
  `exit suspend thinking.cycle thinking.toggle model.select model.cycleForward model.cycleBackward tools.expand
  message.copy message.dequeue session.new session.tree session.fork session.resume`.split(/\s+/);

const MEASURING_MS = 500;

/** @type {Runner} */
let runner;
/** @type {any} */
let editorFactory;
/** @type {((current: any) => any)[]} */
let completers = [];
/** @type {Map<any, import("@earendil-works/pi-coding-agent").ExtensionShortcut>} */
let shortcuts = new Map();
/** @type {Set<() => void>} */
const branchListeners = new Set();
/** What qed is to do with the key in hand. @type {"nothing" | "shortcut" | "everything"} */
let left = "nothing";

let noteMeasured = () => {};
/** Settles once qed has said how large its screen is, or has had its time to. */
export const measured = () =>
  new Promise((resolve) => {
    noteMeasured = () => resolve(undefined);
    setTimeout(resolve, view.themes.length ? 0 : MEASURING_MS);
  });

const editor = () => /** @type {any} */ (stage.parts.editor);

const footerData = {
  getGitBranch: () => view.branch,
  getExtensionStatuses: () => stage.statuses,
  getAvailableProviderCount: () => new Set(call("models").map((/** @type {any} */ model) => model.provider)).size,
  onBranchChange(/** @type {() => void} */ listener) {
    branchListeners.add(listener);
    return () => branchListeners.delete(listener);
  },
};

/** @param {"header" | "footer" | "editor"} name @param {Component | undefined} component */
function put(name, component) {
  stage.parts[name]?.dispose?.();
  stage.parts[name] = component;
  requestRender();
}

/** @param {Partial<typeof stage.working>} change */
function work(change) {
  Object.assign(stage.working, change);
  requestRender();
}

function completions() {
  const commands = call("commands").map((/** @type {any} */ { name, summary }) => {
    return { name, description: summary, getArgumentCompletions: runner.getCommand(name)?.getArgumentCompletions };
  });
  const usual = new (piTui().CombinedAutocompleteProvider)(commands, process.cwd());
  return completers.reduce((provider, wrap) => wrap(provider), usual);
}

/** qed's editor cannot ask an extension for completions, so with those pi's editor takes its place too. */
function makeEditor() {
  const draft = screenUI.getEditorText();
  const plain = (/** @type {[any, any, any]} */ ...given) => new (agent().CustomEditor)(...given);
  const factory = editorFactory ?? (completers.length ? plain : undefined);
  if (!factory) {
    if (editor()) show("set_editor_text", { text: draft });
    return put("editor", undefined);
  }
  const look = {
    borderColor: (/** @type {string} */ text) => theme.fg("borderMuted", text),
    selectList: agent().getSelectListTheme(),
  };
  const made = factory(tui, look, keybindings());
  const handBack = () => {
    left = "shortcut";
  };
  const submit = (/** @type {string} */ text, followsUp = false) => {
    made.addToHistory?.(text);
    made.setText("");
    if (text.trim()) show("submit", { text: text.trim(), followsUp });
  };
  made.onSubmit = (/** @type {string} */ text) => submit(text);
  made.onEscape ??= handBack;
  made.onCtrlD ??= handBack;
  for (const action of ACTIONS) made.actionHandlers?.set(`app.${action}`, handBack);
  made.actionHandlers?.set("app.clear", () => (made.getText() ? made.setText("") : handBack()));
  made.actionHandlers?.set("app.message.followUp", () => submit(screenUI.getEditorText(), true));
  made.setAutocompleteProvider?.(completions());
  // qed hands over its own draft once it sees this editor.
  if (editor()) made.setText(draft);
  put("editor", made);
}

/** @type {UI["custom"]} */
async function custom(factory, { overlay, overlayOptions, onHandle } = {}) {
  const open = new AbortController();
  /** @type {(result: any) => void} */
  let done = () => {};
  const result = new Promise((resolve) => {
    done = resolve;
  });
  // While qed knows of it, no time limit runs. qed withdraws it with the run that it belongs to.
  ask("dialog", { kind: "custom" }, { signal: open.signal }).then(done);
  try {
    const component = await factory(tui, theme, keybindings(), done);
    const width = /** @type {any} */ (component).width;
    const handle = overlay ? showOverlay(component, overlayOptions ?? { width }) : void stage.dialogs.push(component);
    if (handle) onHandle?.(handle);
    requestRender();
    await result;
    handle?.hide();
    stage.dialogs = stage.dialogs.filter((it) => it !== component);
    component.dispose?.();
    return result;
  } finally {
    open.abort();
    // A component that failed may have left the screen stopped.
    tui.start();
    render();
  }
}

/** @template T @param {Promise<T>} answer @param {{ timeout?: number }} [limits] */
function countingDown(answer, { timeout } = {}) {
  if (!timeout) return answer;
  const [deadline, ticking] = [Date.now() + timeout, setInterval(render, 1000)];
  stage.deadlines.add(deadline);
  render();
  return answer.finally(() => {
    clearInterval(ticking);
    stage.deadlines.delete(deadline);
    render();
  });
}

/** @param {string} name @returns {any} */
const themeNamed = (name) => inner("./dist/modes/interactive/theme/theme.js").getThemeByName(name);

/** @type {UI} */
export const screenUI = {
  ...plainUI,
  select: (title, options, limits) => countingDown(plainUI.select(title, options, limits), limits),
  confirm: (title, message, limits) => countingDown(plainUI.confirm(title, message, limits), limits),
  input: (title, placeholder, limits) =>
    countingDown(plainUI.input(placeholder ? `${title} (${placeholder})` : title, undefined, limits), limits),
  custom,
  editor: (title, prefill) =>
    custom(
      (_, __, keys, done) =>
        new (agent().ExtensionEditorComponent)(tui, keys, title, prefill, done, () => done(undefined)),
    ),
  onTerminalInput: tui.addInputListener,

  setStatus(key, text) {
    if (text === undefined) stage.statuses.delete(key);
    else stage.statuses.set(key, text);
    requestRender();
  },
  setWidget(key, content, options) {
    stage.widgets.get(key)?.component.dispose?.();
    stage.widgets.delete(key);
    const lines = { render: () => /** @type {string[]} */ (content).map((line) => ` ${line}`), invalidate() {} };
    const component = typeof content === "function" ? content(tui, theme) : content && lines;
    if (component) stage.widgets.set(key, { component, isBelow: options?.placement === "belowEditor" });
    requestRender();
  },
  setHeader: (factory) => put("header", factory?.(tui, theme)),
  setFooter: (factory) => put("footer", factory?.(tui, theme, footerData)),
  setWorkingMessage: (message) => work({ message }),
  setWorkingVisible: (isVisible) => work({ isHidden: !isVisible }),
  setWorkingIndicator: (options) => work({ frames: options?.frames, intervalMs: options?.intervalMs }),
  setHiddenThinkingLabel(label) {
    stage.thinkingLabel = label;
    requestRender();
  },

  getEditorComponent: () => editorFactory,
  setEditorComponent(factory) {
    editorFactory = factory;
    makeEditor();
  },
  addAutocompleteProvider(wrap) {
    completers.push(wrap);
    makeEditor();
  },
  getEditorText: () => editor()?.getExpandedText?.() ?? editor()?.getText() ?? view.draft,
  setEditorText(text) {
    view.draft = text;
    if (editor()) editor().setText(text);
    else show("set_editor_text", { text });
    requestRender();
  },
  pasteToEditor(paste) {
    if (editor()) editor().handleInput(bytesOf({ paste }));
    else show("paste", { text: paste });
    requestRender();
  },

  getToolsExpanded: () => view.isExpanded,
  setToolsExpanded(isExpanded) {
    view.isExpanded = isExpanded;
    show("expand", { isExpanded });
  },
  getAllThemes: () => view.themes.map((name) => ({ name, path: undefined })),
  getTheme: themeNamed,
  setTheme(wanted) {
    const chosen = typeof wanted === "string" ? themeNamed(wanted) : wanted;
    if (!chosen) return { success: false, error: `Theme not found: ${wanted}` };
    setTheme(chosen);
    show("setTheme", { name: chosen.name });
    requestRender();
    return { success: true };
  },
};

/** For extensions that have just been made. @param {Runner} current */
export function reset(current) {
  [runner, editorFactory, completers] = [current, undefined, []];
  branchListeners.clear();
  show("session", {});
  clear();
}

/** Looks at what the extensions have registered. @param {boolean} hasShortcuts */
export function refresh(hasShortcuts) {
  shortcuts = hasShortcuts ? runner.getShortcuts(keybindings().getEffectiveConfig()) : new Map();
  if (hasShortcuts) for (const { message } of runner.getShortcutDiagnostics()) warnOnce(message);
  stage.shortcuts = [...shortcuts.keys()];
  render();
}

/** @param {string} given */
function press(given) {
  let data = given;
  for (const listener of [...stage.listeners]) {
    const result = listener(data);
    if (result?.consume) return;
    data = result?.data ?? data;
  }
  const target = focused();
  const shortcut = target === editor() && [...shortcuts].find(([key]) => piTui().matchesKey(data, key))?.[1];
  if (shortcut) {
    const run = async () => shortcut.handler(runner.createContext());
    run().catch((error) => notify("warn", `${shortcut.extensionPath}: ${shortcut.shortcut}: ${explain(error)}`));
  } else if (target) target.handleInput?.(data);
  else if (data === given) left = "everything";
  else show("paste", { text: data });
}

/** @param {{ view?: typeof view, insert?: string, input?: any }} message */
export function hear({ view: newer, insert, input }) {
  const branch = view.branch;
  Object.assign(view, newer);
  noteMeasured();
  if (view.branch !== branch) for (const listener of branchListeners) listener();
  if (insert) screenUI.setEditorText([insert, screenUI.getEditorText()].filter(Boolean).join("\n\n"));
  if (newer && !editor()) suggest(runner);
  left = "nothing";
  try {
    if (input?.mouse) left = point(input.mouse) ? "nothing" : "everything";
    else if (input) press(bytesOf(input));
  } finally {
    if (input) show("pressed", { left });
    render();
  }
}
