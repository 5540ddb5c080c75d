// Asks Claude Code one thing through the Agent SDK: node ask.mjs 'Fix the tests.'
// All that it knows of clawguest is the path of the script beside it.
import { fileURLToPath } from "node:url";
import { query } from "@anthropic-ai/claude-agent-sdk";

const options = { pathToClaudeCodeExecutable: fileURLToPath(new URL("claude", import.meta.url)) };

try {
  for await (const message of query({ prompt: process.argv[2], options })) {
    if (message.type === "result") console.log(`${message.subtype}: ${message.result ?? message.errors.join("; ")}`);
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
