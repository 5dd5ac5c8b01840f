// pi's own client drives qed. It starts a script with Node, so this file also serves as the script that becomes qed.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";

const [first, ...rest] = process.argv.slice(2);
if (first === "--mode") {
  const qed = spawn("qed", [first, ...rest], { stdio: "inherit" }).on("exit", (code) => process.exit(code));
  process.on("SIGTERM", () => qed.kill());
} else {
  /** @type {Pick<typeof import("@earendil-works/pi-coding-agent"), "RpcClient">} */
  const { RpcClient } = await import(first);
  const client = new RpcClient({ cliPath: import.meta.filename });
  await client.start();
  try {
    const events = await client.promptAndWait("first");
    assert(events.some((event) => event.type === "tool_execution_end" && !event.isError));
    assert.equal(await client.getLastAssistantText(), "Done.");
    assert.equal((await client.bash("echo hi")).output, "hi\n");
    await assert.rejects(client.setModel("test", "missing"), /missing/);

    const idle = client.waitForIdle();
    assert.equal(await client.prompt("second"), "started");
    assert.equal((await client.getState()).isStreaming, true);
    await client.abort();
    await idle;

    const prompts = await client.getForkMessages();
    assert.deepEqual(await client.fork(prompts[1].entryId), { text: "second", cancelled: false });
    assert.equal((await client.getSessionStats()).userMessages, 1);
    console.log("driven");
  } finally {
    await client.stop();
  }
}
