// Drives qed over RPC, with no dependency: node rpc.mjs "fix the failing test" --check "npm test"
// It prints the answer as it comes, refuses whatever needs a person, and ends with the verdict.

import { spawn } from "node:child_process";

const [message, ...flags] = process.argv.slice(2);
const qed = spawn("qed", ["--mode", "rpc", ...flags], { stdio: ["pipe", "pipe", "inherit"] });

/** @param {object} record */
const send = (record) => qed.stdin.write(`${JSON.stringify(record)}\n`);

// Only LF ends a record. Node's readline would also split at U+2028.
async function* records() {
  let rest = "";
  for await (const chunk of qed.stdout.setEncoding("utf8")) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.map((line) => JSON.parse(line));
  }
}

process.exitCode = 1;
send({ type: "prompt", message });
for await (const record of records()) {
  if (record.type === "message_update" && record.assistantMessageEvent.type === "text_delta") {
    process.stdout.write(record.assistantMessageEvent.delta);
  } else if (record.method === "select" || record.method === "input") {
    send({ type: "extension_ui_response", id: record.id, cancelled: true });
  } else if (record.method === "notify") {
    console.error(record.message);
  } else if (record.type === "result") {
    console.log(`\n${record.status}: ${record.error ?? record.verdict}`);
    process.exitCode = record.status === "success" ? 0 : 1;
  } else if (record.type === "response" && record.data?.disposition !== "started") {
    if (!record.success) console.error(record.error);
    process.exitCode = record.success ? 0 : 1;
    qed.stdin.end();
  } else if (record.type === "agent_settled") {
    qed.stdin.end();
  }
}
