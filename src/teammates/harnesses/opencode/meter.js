// A plugin of a headless OpenCode. On ACP, OpenCode itself reports the tokens of only the last step of each run.
// This adds a notification for every step to the protocol's stream, which `harnesses/acp/reports.py` reads.

/** @import { Hooks } from "./opencode" */

/** @returns {Promise<Hooks>} */
export async function Meter() {
  if (!process.argv.includes("acp")) return {}; // another OpenCode, which the agent's shell has started
  /** @type {Set<string>} OpenCode may repeat a step. */
  const countedSteps = new Set();
  return {
    async event({ event }) {
      if (event.type !== "message.part.updated") return;
      const { part } = event.properties;
      if (part.type !== "step-finish" || countedSteps.has(part.id)) return;
      countedSteps.add(part.id);
      const notification = { jsonrpc: "2.0", method: "_teammates/step", params: { totalTokens: part.tokens.total } };
      process.stdout.write(`${JSON.stringify(notification)}\n`);
    },
  };
}
