// The components that extensions have put on qed's screen. They live here, and qed is sent their lines.

import { explain, output, show, warnOnce } from "./link.mjs";
import { place } from "./overlays.mjs";
import { agent, inner, once, tui as piTui } from "./pi.mjs";
import { start, stop } from "./terminal.mjs";

/** @typedef {import("@earendil-works/pi-tui").Component & { dispose?(): void, focused?: boolean }} Component */
/** @typedef {{ component: Component, options(): any, isHidden: boolean, hasKeys: boolean, bounds?: any }} Overlay */
/** @typedef {{ component: Component, row: number, col: number, width: number, height: number }} Placed */

const FRAME_MS = 16;

/** What qed last said of its screen. */
export const view = { columns: 80, rows: 24, draft: "", isExpanded: false, branch: null, themes: [] };

const empty = () => ({
  /** @type {Partial<Record<"header" | "footer" | "editor", Component>>} */
  parts: {},
  /** @type {Map<string, { component: Component, isBelow: boolean }>} */
  widgets: new Map(),
  /** @type {Map<string, string>} */
  statuses: new Map(),
  /** The last takes the editor's place. @type {Component[]} */
  dialogs: [],
  /** @type {Overlay[]} */
  overlays: [],
  /** @type {Set<(data: string) => { consume?: boolean, data?: string } | undefined>} */
  listeners: new Set(),
  /** @type {{ message?: string, frames?: string[], intervalMs?: number, isHidden?: boolean }} */
  working: {},
  /** @type {string[]} */
  shortcuts: [],
  /** @type {string | undefined} */
  thinkingLabel: undefined,
  /** When each of the dialogs that have a time limit closes. @type {Set<number>} */
  deadlines: new Set(),
});

export const stage = empty();
let sent = "";
/** @type {NodeJS.Timeout | undefined} */
let timer;

/** @type {() => import("@earendil-works/pi-coding-agent").KeybindingsManager} */
export const keybindings = once(() => {
  agent();
  const manager = inner("./dist/core/keybindings.js").KeybindingsManager.create();
  piTui().setKeybindings(manager);
  return manager;
});

export function clear() {
  const { parts, widgets, dialogs, overlays } = stage;
  const held = [...widgets.values(), ...overlays].map(({ component }) => component);
  for (const component of [...Object.values(parts), ...dialogs, ...held]) component?.dispose?.();
  Object.assign(stage, empty());
}

/** @param {Overlay} overlay */
const isVisible = (overlay) => !overlay.isHidden && (overlay.options().visible?.(view.columns, view.rows) ?? true);

/** The component that has the keys, unless qed's own editor does. */
export const focused = () =>
  stage.overlays.findLast((it) => it.hasKeys && isVisible(it))?.component ?? stage.dialogs.at(-1) ?? stage.parts.editor;

/** @param {Component | undefined} component @param {number} width */
export function linesOf(component, width = view.columns) {
  try {
    if (component && "focused" in component) component.focused = component === focused();
    return component?.render(width).slice();
  } catch (error) {
    warnOnce(`an extension failed to draw: ${explain(error)}`);
    return [];
  }
}

/** @param {boolean} below */
const widgetsOf = (below) => [...stage.widgets.values()].flatMap((it) => (it.isBelow === below ? it.component : []));

/**
 * Where the components are, the topmost last.
 * @param {[number, number]} tops The first rows of what is above the editor and of what is below it.
 * @returns {Placed[]}
 */
export function placed([above, below]) {
  /** @param {(Component | undefined)[]} components @param {number} top */
  const stacked = (components, top) => {
    let row = top;
    return components.flatMap((component) => {
      const height = linesOf(component)?.length ?? 0;
      row += height;
      return component ? { component, row: row - height, col: 0, width: view.columns, height } : [];
    });
  };
  const editor = stage.dialogs.at(-1) ?? stage.parts.editor;
  return [
    ...stacked(widgetsOf(false), above),
    ...stacked([editor], below - (linesOf(editor)?.length ?? 0)),
    ...stacked([...widgetsOf(true), stage.parts.footer], below),
    ...stage.overlays.filter(isVisible).map(({ component, bounds }) => ({ component, ...bounds })),
  ];
}

export function render() {
  clearTimeout(timer);
  timer = undefined;
  const { parts, widgets, statuses, dialogs, overlays, listeners, working, shortcuts } = stage;
  const beside = (/** @type {boolean} */ below) => widgetsOf(below).flatMap((component) => linesOf(component) ?? []);
  const all = [...Object.values(parts), ...dialogs, ...[...widgets.values(), ...overlays].map((it) => it.component)];
  const secondsTo = (/** @type {number} */ deadline) => Math.max(0, Math.round((deadline - Date.now()) / 1000));
  const frame = {
    header: linesOf(parts.header),
    above: beside(false),
    editor: linesOf(dialogs.at(-1) ?? parts.editor),
    below: beside(true),
    footer: linesOf(parts.footer),
    status: [...statuses]
      .sort()
      .map(([, text]) => text.replace(/\s+/g, " "))
      .join(" "),
    overlays: overlays.filter(isVisible).map((overlay) => {
      overlay.bounds = place((width) => linesOf(overlay.component, width) ?? [], overlay.options(), view);
      return overlay.bounds;
    }),
    ownsDraft: Boolean(parts.editor),
    wantsKeys: Boolean(focused()) || listeners.size > 0,
    wantsMouse: all.some((component) => component?.handleMouse),
    shortcuts,
    working,
    thinkingLabel: stage.thinkingLabel,
    countdown: [...stage.deadlines].slice(0, 1).map((deadline) => ` \x1b[2mCloses in ${secondsTo(deadline)} s`),
  };
  const json = JSON.stringify(frame);
  if (json !== sent) show("frame", frame);
  sent = json;
}

export function requestRender() {
  timer ??= setTimeout(render, FRAME_MS);
}

/** @param {Component} component @param {any} [given] The options, or what gives them. */
export function showOverlay(component, given) {
  const options = () => (typeof given === "function" ? given() : given) ?? {};
  /** @type {Overlay} */
  const overlay = { component, options, isHidden: false, hasKeys: !options().nonCapturing };
  /** @param {Partial<Overlay>} fields @param {boolean} [isOnTop] Whether it goes on top, or goes. */
  const change = (fields, isOnTop) => {
    Object.assign(overlay, fields);
    if (isOnTop !== undefined)
      stage.overlays = [...stage.overlays.filter((it) => it !== overlay), ...(isOnTop ? [overlay] : [])];
    requestRender();
  };
  change({}, true);
  return {
    hide: () => change({}, false),
    setHidden: (/** @type {boolean} */ isHidden) => change({ isHidden }),
    isHidden: () => overlay.isHidden,
    focus: () => change({ hasKeys: true }, true),
    unfocus: () => change({ hasKeys: false }),
    isFocused: () => focused() === component,
    getBounds: () => overlay.bounds,
  };
}

/** Members that would disturb a screen that qed owns. @param {string} names */
const inert = (names) => Object.fromEntries(names.split(" ").map((name) => [name, () => {}]));

/** The `tui` that a component is given. @type {any} */
export const tui = {
  mode: "regular",
  children: [],
  fullRedraws: 0,
  ...inert("addChild removeChild clear setShowHardwareCursor setClearOnShrink"),
  ...inert("setTerminalColorSchemeNotifications setSuspendSignalHandler"),
  getClearOnShrink: () => false,
  onTerminalColorSchemeChange: () => () => {},
  queryTerminalColors: async () => ({}),
  render: () => [],
  terminal: {
    ...inert("start stop moveBy hideCursor showCursor clearLine clearFromCursor clearScreen"),
    ...inert("setProgress setProgramStatus"),
    drainInput: async () => {},
    get columns() {
      return view.columns;
    },
    get rows() {
      return view.rows;
    },
    kittyProtocolActive: false,
    write: (/** @type {string} */ text) => output.write(text),
    setTitle: (/** @type {string} */ title) => show("setTitle", { title }),
  },
  get focusedComponent() {
    return focused();
  },
  requestRender,
  renderNow: render,
  invalidate: requestRender,
  showOverlay,
  hideOverlay() {
    stage.overlays.pop();
    requestRender();
  },
  hasOverlay: () => stage.overlays.some(isVisible),
  /** @param {Component | null} component */
  setFocus(component) {
    for (const overlay of stage.overlays) overlay.hasKeys = overlay.component === component;
    requestRender();
  },
  /** @param {any} listener */
  addInputListener(listener) {
    stage.listeners.add(listener);
    requestRender();
    return () => tui.removeInputListener(listener);
  },
  /** @param {any} listener */
  removeInputListener(listener) {
    stage.listeners.delete(listener);
    requestRender();
  },
  getShowHardwareCursor: () => false,
  start,
  stop,
};
