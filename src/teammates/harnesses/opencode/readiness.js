// Finds out whether the team's tools and brief would reach OpenCode's model, and if not, says why.

/** @import { Client, Rule } from "./opencode" */
/** @import { Session } from "./session.js" */

import { dataOf } from "./session.js";

const NEEDED_TOOL = "team_reply";

/** @param {unknown} detail */
export function changedApi(detail) {
  const shown = String(detail).slice(0, 80);
  return `its plugin does not fit this OpenCode (${shown}). Upgrade teammates, or start it with --headless`;
}

/**
 * Why mail could not be answered, or undefined if it could.
 * @param {Client} client
 * @param {Session} session
 */
export async function findObstacle(client, session) {
  try {
    const tools = await dataOf(client.tool.ids());
    if (!tools.includes(NEEDED_TOOL)) return changedApi("it has not taken the tools");
    const name = await session.agentName();
    const agents = await dataOf(client.app.agents());
    // OpenCode lists its default agent first.
    const agent = agents.find((each) => (name ? each.name === name : each.mode !== "subagent" && !each.hidden));
    if (!agent) return `OpenCode has no agent "${name}". Prompt it with another, or start it again`;
    if (!hides(agent.permission, NEEDED_TOOL)) return undefined;
    const cure = 'End them with "team_*": "allow" and start it again, or prompt another agent';
    return `the permissions of OpenCode's agent "${agent.name}" hide the team_* tools. ${cure}`;
  } catch (error) {
    return changedApi(error);
  }
}

/**
 * The last rule that names a tool decides, and it hides the tool only if it denies every use.
 * @param {Rule[]} rules
 * @param {string} tool
 */
function hides(rules, tool) {
  const rule = rules.findLast(({ permission }) => patternOf(permission).test(tool));
  return rule?.pattern === "*" && rule.action === "deny";
}

/** @param {string} wildcard */
function patternOf(wildcard) {
  const escaped = wildcard.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${escaped.replaceAll("*", ".*").replaceAll("?", ".")}$`);
}
