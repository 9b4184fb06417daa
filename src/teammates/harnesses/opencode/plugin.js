// The plugin that `team run` gives OpenCode. OpenCode takes every export of this file for a plugin, so there is only one.

/** @import { Hooks, PluginInput, Settings } from "./opencode" */

import { after } from "../../host/node.js";
import { Adapter, standIn } from "./adapter.js";

const CALL_MS = 20_000;

/** @type {Settings | undefined} There are none if this OpenCode was started by a member, and is not one itself. */
const settings = process.env.TEAM_HOST ? JSON.parse(process.env.TEAM_HOST) : undefined;

// An OpenCode that wants plugins in another form imports this file, and then never calls it.
/** @type {ReturnType<typeof standIn> | undefined} */
let standInHost;
const deadline = after(CALL_MS, () => {
  standInHost = settings && standIn(settings);
});

/**
 * @param {PluginInput} input
 * @returns {Promise<Hooks>}
 */
export async function Team({ client }) {
  deadline.cancel();
  await standInHost?.quit();
  if (!settings) return {};
  const adapter = new Adapter(client, settings);
  await adapter.start();
  return adapter.hooks();
}
