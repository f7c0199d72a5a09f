// Gives a program its names, and runs it. The host's functions stay out of its reach, in this closure.
(async (code, names, call, write, read, keep) => {
  const show = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? String(value)));
  const print = (...values) => write(values.map(show).join(" ").toWellFormed());
  const tool = (name) => (input) => call(name, JSON.stringify(input ?? {}));
  const given = {
    tools: new Proxy(Object.fromEntries(names.map((name) => [name, tool(name)])), {
      // The daemon says why one that is not listed cannot be called.
      get: (listed, name) => listed[name] ?? (typeof name === "string" && name !== "toJSON" ? tool(name) : undefined),
    }),
    print,
    console: { log: print, error: print },
    load: (key) => JSON.parse(read(String(key))),
    store: (key, value) => keep(String(key), JSON.stringify(value) ?? "null"),
  };
  Object.assign(globalThis, given);
  const returned = await (async () => {}).constructor(code)();
  if (returned !== undefined) print(returned);
});
