// Gives the mouse to the component that it points at.

import { placed, stage, tui } from "./stage.mjs";

/** @typedef {import("./stage.mjs").Placed} Placed */

const TYPES = { Press: "press", Drag: "drag", Release: "release", WheelUp: "wheel", WheelDown: "wheel" };
const DOUBLE_CLICK_MS = 500;

/** The button that is down: where it went down, and the component that took or asked for what follows. */
let pressed = { x: -1, y: -1, holder: /** @type {Placed | undefined} */ (undefined) };
let clicked = { x: -1, y: -1, at: 0, count: 0 };

/** @param {Placed | undefined} target @param {any} event */
function give(target, event) {
  if (!target) return false;
  // A container answers with the child that took the event, which is the one to hold on to.
  const { component, col, row, width, height } = target;
  /** @type {any} */
  const result = component.handleMouse?.({ ...event, x: event.screenX - col, y: event.screenY - row, width, height });
  if (!(result?.handled || result?.capture || result?.focus)) return false;
  if (event.type === "press") {
    const child = result.target;
    pressed.holder = child ? { ...child, col: child.originX, row: child.originY } : target;
  }
  if (result.focus && stage.overlays.some((it) => it.component === component)) tui.setFocus(component);
  return true;
}

/**
 * Returns whether a component took it.
 * @param {{ kind: keyof typeof TYPES, x: number, y: number, alt: boolean, tops: [number, number] }} mouse
 */
export function point({ kind, x, y, alt, tops }) {
  const type = TYPES[kind];
  const wheel = type === "wheel" ? { button: "none", wheelDelta: kind === "WheelUp" ? -1 : 1 } : {};
  const event = { type, button: "left", screenX: x, screenY: y, shift: false, ctrl: false, alt, ...wheel };
  const under = placed(tops).findLast(
    (it) => x >= it.col && x < it.col + it.width && y >= it.row && y < it.row + it.height,
  );
  if (type === "press") pressed = { x, y, holder: undefined };
  const isHeld = type !== "wheel" && pressed.holder !== undefined;
  const isTaken = give(isHeld ? pressed.holder : under, event) || isHeld;
  if (type !== "release" || x !== pressed.x || y !== pressed.y) return isTaken;
  const isAgain = x === clicked.x && y === clicked.y && Date.now() - clicked.at < DOUBLE_CLICK_MS;
  clicked = { x, y, at: Date.now(), count: isAgain ? clicked.count + 1 : 1 };
  give(pressed.holder ?? under, { ...event, type: "click", clickCount: clicked.count });
  // Whoever had the press has to see the release.
  return isHeld;
}
