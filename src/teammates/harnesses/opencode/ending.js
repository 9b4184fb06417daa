// A plugin of a headless OpenCode, which ends a run whose next model call would only end it.
//
// OpenCode's one way to do that is to abort the run. Just before a request is built, that costs nothing, and leaves
// only an empty message which no model is sent. A screen would show that message as interrupted.

/** @import { Hooks, PluginInput } from "./opencode" */

const SEQUEL = "teammates/sequel"; // under which our MCP server puts it in a result

/**
 * @param {PluginInput} input
 * @returns {Promise<Hooks>}
 */
export async function Ending({ client }) {
  if (!process.argv.includes("acp")) return {}; // another OpenCode, which the agent's shell has started
  /** @type {Map<string | undefined, unknown>} That of each call since the last model call, by the call's id. */
  const sequels = new Map();
  /** @type {Set<string>} The sessions at work. An abort would stop a subagent in the background too. */
  const busy = new Set();
  return {
    async event({ event }) {
      if (event.type !== "session.status") return;
      const { sessionID, status } = event.properties;
      if (status.type === "idle") busy.delete(sessionID);
      else busy.add(sessionID);
    },

    async "tool.execute.after"({ callID }, result) {
      sequels.set(callID, result._meta?.[SEQUEL]);
    },

    // The messages that are transformed next are those to be summarized.
    async "experimental.session.compacting"() {
      sequels.clear();
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const last = messages.at(-1);
      const step = last?.parts.filter(({ type }) => type === "tool").map(({ callID }) => sequels.get(callID)) ?? [];
      sequels.clear();
      const ends = step.includes("ends") && step.every((sequel) => sequel === "ends" || sequel === "may_end");
      if (!last || !ends || [...busy].some((id) => id !== last.info.sessionID)) return;
      await client.session.abort({ path: { id: last.info.sessionID } });
    },
  };
}
