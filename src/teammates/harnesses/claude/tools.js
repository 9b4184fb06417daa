// Offers the team's tools to the model, and finds out whether it really has them.

/** @import { EngineInterface } from "claude-code" */
/** @import { Tool } from "../../host/pipe_schema" */

export const TOOL_PREFIX = "mcp__team__";
const NEEDED = ["team_reply", "team_send"];

// Each of these is a cause and its cure, in the 200 characters that a status may have.
const NAME_IS_TAKEN =
  "an MCP server named `team` keeps the team's tools out of Claude Code. Remove or rename it, and start again";
const NOT_BY_POLICY =
  "allowedMcpServers in the managed settings lets no mod add the team's tools. Ask your administrator to allow `team mcp`, and use that";
const LEFT_OUT =
  "an agent's `tools:`, a deny rule or deniedMcpServers leaves out the team's tools. Add mcp__team to `tools:`, or drop the rule, and start again";
export const TAKEN_AWAY =
  "a deny rule or another setting has taken the team's tools away. Undo that, and then type any prompt";
export const NOT_SHOWN =
  "Claude Code would not show the team's tools in this conversation. Quit, and use `team run claude -- --continue`";

/** @type {Map<string, string>} The description of each tool that has been registered, by its full name. */
export const descriptions = new Map();

/** @param {string} tool */
export function isTeamTool(tool) {
  return descriptions.has(tool);
}

/**
 * Gives the reason why the model does not have these tools, or undefined if it has them.
 * @param {EngineInterface} $
 * @param {Tool[]} tools
 */
export async function offerTools($, tools) {
  try {
    for (const tool of tools) {
      const isNew = !isTeamTool(TOOL_PREFIX + tool.name);
      await offer($, tool);
      // Claude Code waits some seconds for each tool that does not appear, so the first such ends the attempt.
      if (isNew && NEEDED.includes(tool.name) && !(await isListed($, tool.name))) return LEFT_OUT;
    }
    return undefined;
  } catch (error) {
    if (/allowedMcpServers/.test(String(error))) return NOT_BY_POLICY;
    if (/MCP server/.test(String(error))) return NAME_IS_TAKEN;
    return unsuited(error);
  }
}

/**
 * The cause and the cure of an error that we know nothing of, as after a change to Claude Code's interface.
 * @param {unknown} error
 */
export function unsuited(error) {
  return `Claude Code has refused a call of the team's mod. Update it and teammates, or use \`team mcp\` (${error})`;
}

/**
 * Registering a tool again would take them all away for a moment, so later descriptions go by `tool.describe`.
 * @param {EngineInterface} $
 * @param {Tool} tool
 */
async function offer($, { name, description, parameters }) {
  const known = descriptions.get(TOOL_PREFIX + name);
  if (!known) await $.tool.register({ name, description, inputSchema: parameters, isDeferred: false });
  descriptions.set(TOOL_PREFIX + name, description);
  if (known && known !== description) await $.ui.invalidate("tool.describe");
}

/**
 * Claude Code applies a change of its settings at once, so tools that have been offered may go again.
 * @param {EngineInterface} $
 */
export function stillHasTools($) {
  return isListed($, "team_reply").catch(() => false);
}

/**
 * @param {EngineInterface} $
 * @param {string} name
 */
async function isListed($, name) {
  return (await $.tool.list()).some((listed) => listed.name === TOOL_PREFIX + name);
}
