// The globals of a script. Returns what hears each line from the parent, and no line once all jobs have run.
(send, compile) => {
  "use strict";
  const MAX_VALUE_CHARS = 1 << 18;
  const MAX_STORE_CHARS = 1 << 20;
  // Parsed, a small value takes the parent many times the room of its text.
  const MAX_ARGUMENT_VALUES = 100_000;
  const { parse, stringify } = JSON;
  const open = new Map();
  const waiting = new Set();
  const stored = new Map();
  const changed = new Set();
  let opening;
  let requests = 0;
  let storedChars = 0;

  // Half of a surrogate pair, as a slice can leave, is not text to the parent.
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  const say = (message, isLast = false) => send(stringify(message, wellFormed), isLast);
  const readable = (_, value) => {
    if (typeof value === "bigint" || value instanceof Error) return String(value);
    return value instanceof Map || value instanceof Set ? [...value] : value;
  };
  const show = (value) =>
    typeof value === "object" && !(value instanceof Error) ? stringify(value, readable) : String(value);

  const sendWaiting = () => {
    for (const request of waiting) {
      if (open.size === opening.maxOpen) return;
      waiting.delete(request);
      open.set(++requests, request);
      say({ ask: [requests, request.json] });
    }
  };

  const ask = (request) => {
    // Made now, while the script's line is on the stack.
    const error = new Error();
    return new Promise((resolve, reject) => {
      let values = 0;
      const counted = (key, value) => {
        if (++values > MAX_ARGUMENT_VALUES) throw new RangeError(`the arguments hold over ${MAX_ARGUMENT_VALUES} values`);
        return wellFormed(key, value);
      };
      waiting.add({ json: stringify(request, counted), resolve, reject, error });
      sendWaiting();
    });
  };

  // Any name is passed on, also in pieces, since the tool may be spelled otherwise or not be there yet.
  const byName = (target, start) =>
    new Proxy(target, {
      get: (_, key) =>
        typeof key === "symbol" || key === "then" || key === "toJSON" || key in target
          ? target[key]
          : tool(start + key),
    });
  const tool = (name) => byName((args) => ask({ call: [name, args ?? {}] }), `${name}__`);

  const load = (key) => (stored.has(String(key)) ? parse(stored.get(String(key))) : undefined);
  const keep = (key, json) => {
    const size = (text) => (text === undefined ? 0 : key.length + text.length);
    storedChars += size(json) - size(stored.get(key));
    if (json === undefined) stored.delete(key);
    else stored.set(key, json);
  };
  const store = (name, value) => {
    const [key, json, before] = [String(name), stringify(value), stored.get(String(name))];
    keep(key, json);
    if (json !== undefined && (json.length > MAX_VALUE_CHARS || storedChars > MAX_STORE_CHARS)) {
      keep(key, before);
      throw new RangeError(`the store takes ${MAX_VALUE_CHARS} characters a value and ${MAX_STORE_CHARS} in all`);
    }
    if (json !== before) changed.add(key);
  };

  const text = (value) => say({ text: show(value) });
  const log = (...values) => say({ log: values.map(show).join(" ") });
  const image = (value) => {
    const url = value?.image_url?.url ?? value?.image_url ?? value;
    const data = typeof url === "string" ? /^data:[^,]*;base64,/i.test(url) && url.slice(url.indexOf(",") + 1) : url?.data;
    if (typeof data !== "string") throw new TypeError("image() takes an image block or a base64 data: URL");
    say({ image: data });
  };

  const exit = () => {
    const keys = [...changed];
    const set = Object.fromEntries(keys.filter((key) => stored.has(key)).map((key) => [key, load(key)]));
    say({ completed: { set, delete: keys.filter((key) => !stored.has(key)) } }, true);
  };
  const fail = (error) => {
    // With no memory left, QuickJS throws null.
    const cause = error === null ? "out of memory" : show(error);
    const line = /\bscript:(\d+)/.exec(error?.stack ?? "")?.[1];
    say({ failed: line ? `line ${line}: ${cause}` : cause }, true);
  };

  const run = async () => {
    for (const [key, value] of Object.entries(opening.stored)) keep(key, stringify(value));
    const known = Object.fromEntries(opening.tools.map(({ name }) => [name, tool(name)]));
    Object.assign(globalThis, {
      tools: byName(known, ""),
      ALL_TOOLS: opening.tools,
      console: { log, info: log, warn: log, error: log, debug: log },
      api: (...topics) => ask({ api: topics.flat() }),
      searchTools: (query, options) => ask({ searchTools: { ...options, query } }),
      describeTool: (name) => ask({ describeTool: name }),
      describeNamespace: (name) => ask({ describeNamespace: name }),
      text,
      image,
      exit,
      store,
      load,
    });
    const value = await compile(opening.code)();
    if (value !== undefined) text(value);
    exit();
  };

  return (line) => {
    if (line === undefined) {
      if (open.size === 0) fail("it waits for a promise that nothing will settle; there are no timers");
    } else if (opening === undefined) {
      opening = parse(line);
      run().catch(fail);
    } else {
      const { id, value, error } = parse(line);
      const request = open.get(id);
      open.delete(id);
      if (error === undefined) request.resolve(value ?? undefined);
      else request.reject(Object.assign(request.error, { message: error }));
      sendWaiting();
    }
  };
};
