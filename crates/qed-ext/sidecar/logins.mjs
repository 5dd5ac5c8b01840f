// `/login:NAME`, for each provider that an extension can sign in to. The login is kept where pi would keep it.

import { ask, notify } from "./link.mjs";
import { registered, runtime } from "./providers.mjs";

/** @typedef {import("@earendil-works/pi-ai").AuthInteraction} Interaction */

/** @type {Interaction["prompt"]} */
async function prompt(asked) {
  const options = asked.type === "select" ? asked.options : undefined;
  const kind = asked.type === "select" || asked.type === "secret" ? asked.type : "input";
  const dialog = { kind, title: asked.message, options: options?.map(({ label }) => label) };
  const answer = await ask("dialog", dialog, { signal: asked.signal });
  if (answer === undefined) throw new Error("the login was cancelled");
  return options?.find(({ label }) => label === answer)?.id ?? answer;
}

/** @type {Interaction["notify"]} */
function tell(event) {
  if (event.type === "auth_url") notify("notice", [event.instructions ?? "To sign in, open", event.url].join("\n"));
  else if (event.type === "device_code") notify("notice", `Enter ${event.userCode} at ${event.verificationUri}`);
  else
    notify(
      "notice",
      [event.message, ...(event.type === "info" ? (event.links ?? []) : []).map(({ url }) => url)].join("\n"),
    );
}

/** @param {AbortSignal} [signal] @returns {[string, { description: string, handler(): Promise<void> }][]} */
export function loginCommands(signal) {
  const names = [...registered].filter(([, it]) => it.oauth ?? it.auth?.oauth).map(([name]) => name);
  return names.map((name) => {
    const handler = async () => {
      await (await runtime()).login(name, "oauth", { prompt, notify: tell, signal });
      notify("notice", `Signed in to ${name}`);
    };
    return [`login:${name}`, { description: `Sign in to ${name}`, handler }];
  });
}
