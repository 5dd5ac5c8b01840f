// qed reads keys by name, and pi's components read the bytes that a terminal sends for them.

const MODIFIERS = { Shift: 1, Alt: 2, Ctrl: 4, Super: 8 };
/** @type {Record<string, number>} */
const CODES = { Enter: 13, Esc: 27, Tab: 9, Space: 32, Backspace: 127 };
/** @type {Record<string, string>} */
const LETTERS = { Up: "A", Down: "B", Right: "C", Left: "D", Clear: "E", End: "F", Home: "H" };
/** @type {Record<string, number>} */
const NUMBERS = { Insert: 2, Delete: 3, PageUp: 5, PageDown: 6 };
for (const [index, number] of [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24].entries())
  NUMBERS[`F${index + 1}`] = number;

/** @param {{ key?: string, text?: string | null, paste?: string }} input */
export function bytesOf({ key = "", text, paste }) {
  if (paste !== undefined) return `\x1b[200~${paste}\x1b[201~`;
  if (text) return text;
  const name = key.replace(/^((Shift|Alt|Ctrl|Super)\+)*/, "");
  const held = Object.entries(MODIFIERS).reduce((sum, [it, bit]) => sum + (key.includes(`${it}+`) ? bit : 0), 0);
  const suffix = held ? `;${held + 1}` : "";
  if (name in LETTERS) return `\x1b[${held ? `1${suffix}` : ""}${LETTERS[name]}`;
  if (name in NUMBERS) return `\x1b[${NUMBERS[name]}${suffix}~`;
  const code = CODES[name] ?? name.toLowerCase().codePointAt(0) ?? 0;
  if (!held) return String.fromCodePoint(code);
  if (key === "Shift+Tab") return "\x1b[Z";
  // Those four would read as Backspace, Tab and Enter.
  if (held === MODIFIERS.Ctrl && /^[A-GKLN-Z]$/.test(name)) return String.fromCodePoint(code - 96);
  return `\x1b[${code}${suffix}u`;
}
