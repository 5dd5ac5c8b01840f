// What extensions change in `process.env`, which the commands that qed runs are to have too.

import { delimiter } from "node:path";
import { call } from "./link.mjs";

const original = { ...process.env };
/** qed put it first, for the host alone. */
const [shims] = (original.PATH ?? "").split(delimiter);
let told = "[]";

export function shareEnvironment() {
  const now = { ...process.env };
  const changed = Object.keys({ ...original, ...now }).filter((name) => now[name] !== original[name]);
  now.PATH &&= now.PATH.split(delimiter)
    .filter((folder) => folder !== shims)
    .join(delimiter);
  const changes = changed.map((name) => [name, now[name] ?? null]);
  if (JSON.stringify(changes) !== told) call("environment", changes);
  told = JSON.stringify(changes);
}
