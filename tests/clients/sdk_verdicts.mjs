// Puts servers to the TypeScript MCP client, and prints for each why the client fails, or null.
//   node sdk_verdicts.mjs JOBS NODE_MODULES MAJOR_VERSION
// The jobs are those of sdk_verdicts.py. Version 1 has no stateless revision, and passes such jobs.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [file, modules, major] = process.argv.slice(2);
const load = createRequire(`${modules}/`);
const paths = major === "1"
  ? ["index.js", "stdio.js", "streamableHttp.js"].map((name) => `sdk/client/${name}`)
  : ["client", "client/stdio"];
const sdk = Object.assign({}, ...paths.map((path) => load(`@modelcontextprotocol/${path}`)));
const options = { timeout: 8000 };
console.debug = console.warn = () => {};

const requests = {
  "resources/list": (client) => client.listResources(undefined, options),
  "resources/templates/list": (client) => client.listResourceTemplates(undefined, options),
  "resources/read": (client) => client.readResource({ uri: "note://a" }, options),
  "prompts/list": (client) => client.listPrompts(undefined, options),
  "prompts/get": (client) => client.getPrompt({ name: "greet" }, options),
};

async function useTools(client, method) {
  const { tools } = await client.listTools(undefined, options);
  if (tools.length === 0) throw new Error("It lists no tool.");
  if (method !== "tools/call") return;
  const call = { name: "probe", arguments: {} };
  await (major === "1" ? client.callTool(call, undefined, options) : client.callTool(call, options));
}

async function verdict({ target, stateless, method }) {
  if (stateless && major === "1") return null;
  const client = new sdk.Client({ name: "verdicts", version: "1" }, stateless ? { versionNegotiation: { mode: "auto" } } : {});
  const transport = Array.isArray(target)
    ? new sdk.StdioClientTransport({ command: target[0], args: target.slice(1) })
    : new sdk.StreamableHTTPClientTransport(new URL(target));
  try {
    await client.connect(transport, options);
    await (requests[method] ?? useTools)(client, method);
    return null;
  } catch (error) {
    return String(error).replace(/\s+/g, " ").slice(0, 300);
  } finally {
    await client.close();
  }
}

const jobs = JSON.parse(readFileSync(file, "utf8"));
const queue = jobs.entries();
const verdicts = [];
const work = async () => {
  for (const [at, job] of queue) verdicts[at] = await verdict(job);
};
await Promise.all(Array.from({ length: 6 }, work));
process.stdout.write(JSON.stringify(verdicts), () => process.exit(0));
