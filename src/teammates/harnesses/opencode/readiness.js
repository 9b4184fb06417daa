// Finds out whether the team's tools and brief would reach OpenCode's model, and if not, says why.

/** @import { Client, Model, Rule } from "./opencode" */
/** @import { Session } from "./session.js" */

import { dataOf } from "./session.js";

const NEEDED_TOOL = "team_reply";
const AGENT_OF_FILE = "teammate"; // as in `restricting.py`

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
    const { agent: name, model } = await session.nextResponder();
    const agents = await dataOf(client.app.agents());
    // OpenCode lists its default agent first.
    const agent = agents.find((each) => (name ? each.name === name : each.mode !== "subagent" && !each.hidden));
    if (!agent) return `OpenCode has no agent "${name}". Prompt it with another, or start it again`;
    const cure = 'End them with "team_*": "allow" and start it again';
    if (hides(agent.permission, NEEDED_TOOL)) {
      return `the permissions of OpenCode's agent "${agent.name}" hide the team_* tools. ${cure}, or prompt another agent`;
    }
    // That agent's rule for our tools is to outweigh its agent file, and nothing else.
    if (agent.name === AGENT_OF_FILE && hides(await rulesOfSettings(client), NEEDED_TOOL)) {
      return `the permissions in OpenCode's settings hide the team_* tools. ${cure}`;
    }
    return model && (await lackOf(client, model));
  } catch (error) {
    return changedApi(error);
  }
}

/**
 * @param {Client} client
 * @param {Model} model
 */
async function lackOf(client, { providerID, modelID }) {
  const { providers } = await dataOf(client.config.providers());
  if (providers.some(({ id, models }) => id === providerID && modelID in models)) return undefined;
  const wanted = JSON.stringify([providerID, modelID].filter(Boolean).join("/"));
  const cure = "Mend that and start it again, or prompt it with another";
  return `it is to use the model ${wanted}, which OpenCode does not know or has no key for. ${cure}`;
}

/**
 * Those that the user or an administrator has set for every agent.
 * @param {Client} client
 * @returns {Promise<Rule[]>}
 */
async function rulesOfSettings(client) {
  const { permission: everyTool } = await dataOf(client.config.get());
  const byPattern = (/** @type {any} */ rules) => Object.entries(typeof rules === "string" ? { "*": rules } : rules);
  return byPattern(everyTool ?? {}).flatMap(([permission, rules]) =>
    byPattern(rules).map(([pattern, action]) => ({ permission, pattern, action })),
  );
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
