// `getArgumentCompletions` for qed's own editor: a list below it, which has the keys that choose from it.

import { explain, show, warnOnce } from "./link.mjs";
import { stage, tui, view } from "./stage.mjs";

const WIDGET = "qed.arguments";
const SHOWN = 6;
/** @type {Record<string, number>} */
const STEPS = { "\x1b[A": -1, "\x1b[B": 1 };

/** @type {{ start: string, items: import("@earendil-works/pi-tui").AutocompleteItem[], at: number, hasMoved: boolean }} */
let list;
/** The draft that was last looked at. */
let seen = "";

const component = {
  invalidate() {},
  render() {
    const first = Math.max(0, list.at + 1 - SHOWN);
    return list.items.slice(first, first + SHOWN).map(({ value, label = value, description = "" }, index) => {
      return `${first + index === list.at ? "\x1b[1m→" : " "} ${label}\x1b[0m  \x1b[2m${description}`;
    });
  },
};

function close() {
  if (stage.widgets.delete(WIDGET)) tui.removeInputListener(press);
}

/** Any other key closes the list, since the draft that it was made for is about to change. @param {string} key */
function press(key) {
  const { start, items, at, hasMoved } = list;
  if (Object.hasOwn(STEPS, key)) {
    list = { ...list, at: (at + STEPS[key] + items.length) % items.length, hasMoved: true };
    return { consume: true };
  }
  close();
  const chooses = key === "\t" || (key === "\r" && hasMoved);
  if (chooses) {
    seen = view.draft = start + items[at].value;
    show("set_editor_text", { text: seen });
  }
  return { consume: chooses || key === "\x1b" };
}

/** @param {import("@earendil-works/pi-coding-agent").ExtensionRunner} runner */
export async function suggest(runner) {
  const { draft } = view;
  if (draft === seen) return;
  seen = draft;
  close();
  const [, start = "", name = "", typed = ""] = draft.match(/^(\/(\S+) )(.*)$/) ?? [];
  try {
    const items = await runner.getCommand(name)?.getArgumentCompletions?.(typed);
    if (!items?.length || draft !== seen) return;
    list = { start, items, at: 0, hasMoved: false };
    stage.widgets.set(WIDGET, { component, isBelow: true });
    tui.addInputListener(press);
  } catch (error) {
    warnOnce(`/${name} failed to complete its arguments: ${explain(error)}`);
  }
}
