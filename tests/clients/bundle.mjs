// Checks an unpacked MCP bundle with its format's own library, and prints the words that a client would run.
//   node bundle.mjs NODE_MODULES BUNDLE_FOLDER FOLDER_TO_SERVE

import { readFileSync } from "node:fs";

const [modules, extensionPath, folder] = process.argv.slice(2);
const { getMcpConfigForManifest, validateManifest } = await import(`${modules}/@anthropic-ai/mcpb/dist/index.js`);
if (!validateManifest(`${extensionPath}/manifest.json`)) process.exit(1);
const manifest = JSON.parse(readFileSync(`${extensionPath}/manifest.json`, "utf8"));
const given = { manifest, extensionPath, systemDirs: {}, userConfig: { folder }, pathSeparator: "/" };
const { command, args } = await getMcpConfigForManifest(given);
console.log(JSON.stringify([command, ...args]));
