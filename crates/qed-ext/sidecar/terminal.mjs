// `tui.stop` and `tui.start`. In between, what an extension prints and the programs that it starts have qed's terminal.

import childProcess from "node:child_process";
import { EventEmitter } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import { constants } from "node:os";
import { resolve } from "node:path";
import { call, explain, output, show } from "./link.mjs";

let isBorrowed = false;
const usualWrite = output.write;

export function stop() {
  call("borrowTerminal", "");
  isBorrowed = true;
  output.write = (text) => call("borrowTerminal", text);
}

export function start() {
  if (isBorrowed) show("return", {});
  isBorrowed = false;
  output.write = usualWrite;
}

/** The arguments of `spawn` and its like, of which the second may be left out. @param {any[]} given */
function programOf([command, second, third]) {
  const [words, options = {}] = Array.isArray(second) ? [second.map(String), third] : [[], second ?? third];
  const { shell, stdio = "pipe", cwd = ".", env = process.env, input = "", encoding } = options;
  const [file, ...args] = shell
    ? [shell === true ? "/bin/sh" : shell, "-c", [command, ...words].join(" ")]
    : [command, ...words];
  const inherits = [0, 1, 2].map((number) => {
    const stream = Array.isArray(stdio) ? stdio[number] : stdio;
    return ["inherit", number].includes(stream?.fd ?? stream);
  });
  const variables = Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
  return { file, args, cwd: resolve(cwd), env: Object.fromEntries(variables), inherits, input: `${input}`, encoding };
}

/** As `spawnSync` would. @param {ReturnType<typeof programOf>} program */
function run(program) {
  try {
    const ended = call("runOnTerminal", program);
    const isText = program.encoding && program.encoding !== "buffer";
    const [stdout, stderr] = [ended.stdout, ended.stderr].map((text) => (isText ? text : Buffer.from(text)));
    const signal = Object.entries(constants.signals).find(([, number]) => number === ended.signal)?.[0] ?? null;
    return { status: ended.status, signal, stdout, stderr, output: [null, stdout, stderr] };
  } catch (error) {
    return { status: null, signal: null, error: new Error(explain(error)) };
  }
}

/** As `execFileSync` would. @param {ReturnType<typeof programOf>} program */
function runOrThrow(program) {
  const ended = run(program);
  if (ended.status === 0) return ended.stdout;
  throw Object.assign(ended.error ?? new Error(`Command failed: ${program.file}`), ended);
}

/** As `spawn` would, but with no way to reach the program while it runs. @param {ReturnType<typeof programOf>} program */
function runLater(program) {
  const child = Object.assign(new EventEmitter(), { kill: () => false, ref() {}, unref() {} });
  setImmediate(() => {
    const { error, status, signal } = run(program);
    if (error) child.emit("error", error);
    else for (const name of ["spawn", "exit", "close"]) child.emit(name, status, signal);
  });
  return child;
}

// Once and for all, since an extension may keep what it has imported.
for (const [name, own] of Object.entries({
  spawnSync: run,
  execFileSync: runOrThrow,
  execSync: runOrThrow,
  spawn: runLater,
})) {
  const usual = Reflect.get(childProcess, name);
  Reflect.set(childProcess, name, (/** @type {any[]} */ ...given) => {
    if (!isBorrowed) return usual(...given);
    const program = programOf(name === "execSync" ? [given[0], { shell: true, ...given[1] }] : given);
    return name === "spawn" && !program.inherits.every(Boolean) ? usual(...given) : own(program);
  });
}
syncBuiltinESMExports();
