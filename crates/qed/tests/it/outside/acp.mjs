// Drives qed with the official client library, and prints what it saw. Usage: node acp.mjs QED MCP_SERVER

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import schema from "@agentclientprotocol/sdk/schema/v1/schema.json" with { type: "json" };
import { Ajv2020 } from "ajv/dist/2020.js";

const [binary = "", server = ""] = process.argv.slice(2);
const flags = ["--mode", "acp", "--command-safety", "all", "--check", "grep -q two a.txt"];
const qed = spawn(binary, flags, { stdio: ["pipe", "pipe", "inherit"] });
const wire = acp.ndJsonStream(
  Writable.toWeb(qed.stdin),
  /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(qed.stdout)),
);

/** Passes messages on, and keeps them. @param {any[]} kept */
const tap = (kept) =>
  new TransformStream({
    transform(message, controller) {
      kept.push(structuredClone(message));
      controller.enqueue(message);
    },
  });
/** @type {[any[], any[]]} */
const [sent, received] = [[], []];
const outgoing = tap(sent);
outgoing.readable.pipeTo(wire.writable);
const stream = { writable: outgoing.writable, readable: wire.readable.pipeThrough(tap(received)) };

const { agent, client } = acp.methods;
const updates = new Set();
let permissions = 0;
let onHalfAnAnswer = () => {};

const seen = await acp
  .client({ name: "test" })
  .onNotification(client.session.update, ({ params: { update } }) => {
    updates.add(update.sessionUpdate);
    if (JSON.stringify(update).includes("Half")) onHalfAnAnswer();
  })
  .onRequest(client.session.requestPermission, ({ params }) => {
    permissions += 1;
    const optionId = params.options.find((option) => option.kind === "allow_once")?.optionId ?? "";
    return { outcome: { outcome: "selected", optionId } };
  })
  .onRequest(client.elicitation.create, () => ({ action: "accept", content: { choice0: ["Blue"] } }))
  .connectWith(stream, async (peer) => {
    const clientCapabilities = { elicitation: { form: {} }, auth: { terminal: true } };
    await peer.request(agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
    const cwd = process.cwd();
    const env = [{ name: "GREETING", value: `!echo \${HOME}` }];
    /** @type {acp.McpServer[]} */
    const mcpServers = [{ name: "my demo", command: process.execPath, args: [server], env }];
    const { sessionId } = await peer.request(agent.session.new, { cwd, mcpServers });
    await peer.request(agent.session.setConfigOption, { sessionId, configId: "thinking", value: "low" });

    /** @param {string} text */
    const say = (text) => peer.request(agent.session.prompt, { sessionId, prompt: [{ type: "text", text }] });
    const planned = await say("/steps add Count to two");
    const worked = await say("go");
    onHalfAnAnswer = () => peer.notify(agent.session.cancel, { sessionId });
    const cancelled = await say("again");
    onHalfAnAnswer = () => {};

    await peer.request(agent.session.close, { sessionId });
    assert.equal((await peer.request(agent.session.list, {})).sessions[0]?.sessionId, sessionId);
    await peer.request(agent.session.load, { sessionId, cwd, mcpServers: [] });
    const stops = [planned, worked, cancelled].map((ending) => ending.stopReason);
    return { stops, verdict: Object(worked._meta).qed.verdict };
  });
qed.stdin.end();
qed.stdout.resume();
assert.equal(qed.exitCode ?? (await once(qed, "exit"))[0], 0);

// The library forgives fields that it cannot read. The schema does not.
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, "acp");
for (const message of received) {
  const method = message.method ?? sent.find((request) => request.method && request.id === message.id).method;
  /** @param {[string, any]} entry */
  const fits = ([name, type]) => type["x-method"] === method && name.endsWith("Response") === !message.method;
  const [name] = Object.entries(schema.$defs).find(fits) ?? assert.fail(`${method} is not in the protocol`);
  const isValid = ajv.validate(`acp#/$defs/${name}`, message.params ?? message.result);
  assert(isValid, `${JSON.stringify(message)}: ${ajv.errorsText()}`);
}
console.log(JSON.stringify({ ...seen, permissions, updates: [...updates].sort() }));
