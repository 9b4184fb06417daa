// Runs a slash command of Claude Code's.

/** @import { EngineInterface } from "claude-code" */

const PAUSE_MS = 100;
const TRIES = 120; // Claude Code goes on without a hook after 10 s

/**
 * None can be run while a hook still has the one before it, and nothing says when that ends.
 * @param {EngineInterface} $
 * @param {string} command
 */
export async function runCommand($, command) {
  for (let tries = 1; ; tries++) {
    try {
      return await $.command.run({ command });
    } catch (error) {
      if (tries === TRIES || !/\bhook\b/.test(String(error))) throw error;
    }
    await new Promise((resolve) => $.clock.after(PAUSE_MS, () => resolve(undefined)));
  }
}
