// The member that this Claude Code is: its host, its seat, and the mail that is handed to its model.

/** @import { EngineInterface } from "claude-code" */
/** @import { HostPush, JoinOptions, Mail, MemberName, Membership } from "../../host/pipe_schema" */
/** @import { Seat } from "./state" */

import { Pipe } from "../../host/pipe.js";
import { Runs } from "../../host/runs.js";
import { runCommand } from "./commands.js";
import { forgetConversation, keepsLastMessages } from "./compactions.js";
import { Dialogs } from "./dialogs.js";
import { stopJobs } from "./jobs.js";
import { spawnHost } from "./process.js";
import { Prompts } from "./prompts.js";
import { NOT_SHOWN, offerTools, stillHasTools, TAKEN_AWAY, unsuited } from "./tools.js";
import { Usage } from "./usage.js";

export const HOOK_MS = 8000; // Claude Code goes on without a hook after 10 s, and mail that came later would pass for seen
const STUCK = "stuck"; // the status at which `headless.py` ends Claude Code
const INTRODUCTION = "team:joined"; // a command that `setup.py` writes

/** @type {Pipe} */
export let pipe;
/** @type {Runs} */
export let runs;
/** @type {Prompts} */
export let prompts;
/** @type {Dialogs} */
export let dialogs;
/** @type {Usage} */
export let usage;

export const state = {
  /** Whether `headless.py` drives Claude Code, and so deals with its dialogs. */
  isHeadless: false,
  /** Whether it was started plainly, and not by `team run`, which puts the brief in the system prompt. */
  isPlain: false,
  /** @type {MemberName | null} */
  member: null,
  /** @type {string | undefined} The id of the main agent's turn under way. */
  turnId: undefined,
  /** @type {string | undefined} The id of the last turn that the team has stopped. */
  stoppedTurnId: undefined,
  /** Whether this session has made a model call, after which a change to the tools voids the provider's cache. */
  hasCalledModel: false,
};

/** @type {Promise<void> | undefined} It settles once the tools are registered. */
let toolsOffered;
/** @type {string | undefined} Why the model does not have them. */
let obstacle;
let hasStartedHost = false;
/** Whether a plainly started Claude Code may have yet to show its model the tools, so that no mail may come. */
let isJoining = false;
/** @type {Set<string>} The conversations in which a plainly started Claude Code has shown its model the tools. */
const introduced = new Set();
/** The brief that the conversation of a plainly started Claude Code has. */
let lastBrief = "";
/** The member in whose shell a plainly started Claude Code runs, if any. */
let startedBy = "";

// The seat

/**
 * No process is started before the first `join`, and until then the pipe drops whatever it is told.
 * @param {EngineInterface} $
 * @param {string[]} argv
 */
export async function prepareHost($, argv) {
  state.isHeadless = argv.includes("--headless");
  const { cost } = await $.session.usage();
  pipe = new Pipe(
    (output) => spawnHost($, argv, output),
    (ms, action) => $.clock.after(ms, action),
  );
  runs = new Runs(pipe);
  prompts = new Prompts(runs);
  dialogs = new Dialogs(pipe);
  usage = new Usage(pipe, cost?.usd);
  pipe.listen({ onPush: (push) => onPush($, push), onRestart: () => rejoin($) });
}

/**
 * @param {EngineInterface} $
 * @param {{ options?: JoinOptions, previous?: MemberName | null }} whom Not needed after `team run`.
 */
export async function join($, whom) {
  if (!hasStartedHost) pipe.start();
  hasStartedHost = true;
  prompts.hostChanged();
  await runs.join(await $.session.id(), whom);
  if (state.turnId) runs.started({ byHuman: false });
  await toolsOffered;
  reportReadiness();
}

/**
 * Claude Code loads the mod afresh when its files change, as at `team setup claude` after an upgrade. By then the
 * variables that say who has started it are our own.
 * @param {EngineInterface} $
 * @param {string[]} argv
 */
export async function preparePlainHost($, argv) {
  const { value: kept } = await $.state.get({ plugin: "team", key: "seat" });
  startedBy = kept?.startedBy ?? (await $.env.get("TEAM_INSIDE")) ?? "";
  await prepareHost($, [...argv, startedBy]);
  if (!kept?.member) return;
  lastBrief = kept.brief;
  introduced.add(await $.session.id());
  await pipe.within(HOOK_MS, join($, { previous: kept.member }));
}

/**
 * Joins as the person has asked with `/team-join`.
 * @param {EngineInterface} $
 * @param {JoinOptions} options
 */
export async function joinAsTyped($, options) {
  isJoining = true;
  reportReadiness();
  const joined = join($, { options });
  await pipe.within(HOOK_MS, joined);
  $.clock.after(0, () => joined.then(() => introduce($)));
}

/**
 * Tools that come late are shown to the model with a person's prompt or a command's, but not with a plugin's, as mail is.
 * @param {EngineInterface} $
 */
async function introduce($) {
  const session = await $.session.id();
  if (state.member && !obstacle && !introduced.has(session)) {
    introduced.add(session);
    await runCommand($, INTRODUCTION).catch(() => obstruct($, NOT_SHOWN));
  }
  isJoining = false;
  reportReadiness();
}

/**
 * The name may have gone to another process while there was no host.
 * @param {EngineInterface} $
 */
async function rejoin($) {
  await join($, state.isPlain ? { previous: state.member } : {});
  const membership = await pipe.ask("membership", {});
  if (membership && !membership.member) await takeUp($, membership);
}

function reportReadiness() {
  dialogs.obstructed(obstacle);
  pipe.tell("ready", { ready: !obstacle && !isJoining });
}

/**
 * @param {EngineInterface} $
 * @param {string | undefined} why The model does not have its tools, or undefined if it has them.
 */
function obstruct($, why) {
  if (why === obstacle) return;
  obstacle = why;
  const problem = `${state.member?.name} gets no mail`;
  if (why) $.ui.log(`${problem}: ${why}.`);
  if (!state.isHeadless) $.ui.status(why && problem);
  reportReadiness();
}

/**
 * @param {EngineInterface} $
 * @param {HostPush} push
 */
async function onPush($, push) {
  switch (push.type) {
    case "inject":
      await wake($, push);
      break;
    case "stop":
      state.stoppedTurnId = state.turnId;
      if (state.turnId) await $.turn.abort({ turnId: state.turnId }).catch(() => {}); // it may have ended meanwhile
      break;
    case "stop_jobs":
      await stopJobs($);
      pipe.tell("jobs_stopped", {});
      break;
    case "membership":
      toolsOffered = takeUp($, push)
        .then(() => equip($, push))
        .catch((error) => obstruct($, unsuited(error)));
      await toolsOffered;
      break;
    case "start_over":
      await startOver($);
      break;
    case "notify":
      $.ui.log(push.text);
      break;
  }
}

/**
 * Shows the member's name, and gives the model its tools.
 * @param {EngineInterface} $
 * @param {Membership} membership
 */
async function takeUp($, { member, tools }) {
  // On a screen a status looks like a warning, so there the name goes among the footer's labels.
  if (state.isHeadless) $.ui.status(member ? `[${member.name}]` : undefined);
  else if (member?.name !== state.member?.name) $.ui.invalidate("ui.render");
  state.member = member;
  if (!member || obstacle) return;
  const why = await offerTools($, tools);
  if (why) obstruct($, why);
}

/**
 * Before a run: checks that the tools are still there, and has them name the present teammates if that is still free.
 * @param {EngineInterface} $
 */
export async function refreshTools($) {
  await toolsOffered; // a prompt can come while they are still being registered
  if (state.member && (!obstacle || obstacle === TAKEN_AWAY)) {
    obstruct($, (await stillHasTools($)) ? undefined : TAKEN_AWAY);
  }
  if (state.hasCalledModel) return;
  const membership = await pipe.within(HOOK_MS, pipe.ask("membership", {}));
  if (membership) await takeUp($, membership);
}

/**
 * Does for a plainly started Claude Code what `team run` does by its arguments and variables.
 * @param {EngineInterface} $
 * @param {Membership} membership
 */
async function equip($, { member, brief, environment }) {
  if (!state.isPlain) return;
  const isNew = brief !== lastBrief; // a host that is started again sends the same
  lastBrief = brief;
  if (brief && isNew) await addNote($, brief);
  /** @type {Seat} */
  const seat = { member, brief, startedBy };
  await $.state.set({ plugin: "team", key: "seat" }, seat);
  await $.env.set("TEAM_CHANNEL", environment.TEAM_CHANNEL ?? undefined);
  await $.env.set("TEAM_NAME", environment.TEAM_NAME ?? undefined);
  await $.env.set("TEAM_INSIDE", environment.TEAM_INSIDE ?? undefined);
  if (member) await $.env.set("CODEX_SESSION_ID", undefined);
  await $.env.set("TEAM_MODE", undefined);
  await $.env.set("TEAM_URL", undefined);
  await $.env.set("TEAM_TOKEN", undefined);
  await $.env.set("TEAM_SEEDS", undefined);
  await $.env.set("TEAM_LABELS", undefined);
}

// Conversations

/**
 * In print mode Claude Code has no `session.load`, neither to call nor to hear of.
 * @param {EngineInterface} $
 */
async function startOver($) {
  const old = await $.session.id();
  await $.command.run({ command: "clear" }).catch((error) => $.ui.log(String(error)));
  const session = await $.session.id();
  if (session === old) return $.ui.status(STUCK);
  await reportSession($, session);
  reportReadiness();
}

/**
 * @param {EngineInterface} $
 * @param {string} session
 */
export async function reportSession($, session) {
  state.hasCalledModel = false;
  lastBrief = "";
  forgetConversation();
  prompts.conversationChanged();
  usage = new Usage(pipe, (await $.session.usage()).cost?.usd);
  if (state.isPlain && state.member) await moveTo($, session);
  runs.newSession(session);
}

/**
 * A new conversation begins with the tools, but one that is resumed keeps those that it had.
 * @param {EngineInterface} $
 * @param {string} session
 */
async function moveTo($, session) {
  isJoining = true;
  reportReadiness();
  const membership = await pipe.within(HOOK_MS, pipe.ask("membership", {}));
  if (membership) await equip($, membership);
  const messages = await $.session.messages();
  if (!messages.some(({ role }) => role === "assistant")) introduced.add(session);
  $.clock.after(0, () => introduce($));
}

export function reportCompaction() {
  forgetConversation();
  tellOfCompaction();
}

function tellOfCompaction() {
  lastBrief = "";
  pipe.tell("compacted", {});
}

/**
 * The turn goes on with a summary, which may have lost the brief, the request and the latest mail. Gives what to add.
 * @param {boolean} keepsLatestMail
 */
export async function reportCompactionInTurn(keepsLatestMail) {
  const brief = lastBrief;
  reportCompaction();
  lastBrief = brief;
  const text = await takeMail({ byHuman: false });
  return [brief, ...prompts.besideSummary(text ?? "", keepsLatestMail)].filter(Boolean).join("\n\n");
}

/**
 * For a compaction that shows only in the model call after it. The mail that it has dropped is added for the next.
 * @param {EngineInterface} $
 */
export async function reportCompactionLate($) {
  tellOfCompaction();
  const latest = prompts.latestExceptRequests();
  if (latest && !keepsLastMessages((await $.session.messages()).slice(0, 2))) await addNote($, latest);
}

// Mail

/**
 * @param {EngineInterface} $
 * @param {Mail} mail
 */
async function wake($, mail) {
  const rest = prompts.merge(mail);
  if (rest) await addNote($, rest);
  if (rest !== undefined) return;
  const isTaken = await prompts.follow(mail, async () => {
    await refreshTools($);
    return !obstacle && submit($, mail.text);
  });
  if (!isTaken && !state.turnId) runs.ended({ outcome: "aborted" });
}

/**
 * Whether Claude Code has taken this as a prompt. A hook of the user's may refuse it.
 * @param {EngineInterface} $
 * @param {string} text
 */
async function submit($, text) {
  const { drop } = await $.prompt.submit({ text, wait: false }).catch((error) => ({ drop: String(error) }));
  if (drop) $.ui.log(`Claude Code did not take the team's mail: ${drop}`);
  return !drop;
}

/**
 * The text of the mail for the next model call, to which the caller must add it.
 * @param {{ byHuman: boolean }} options
 */
async function takeMail(options) {
  if (obstacle) return undefined;
  const mail = await pipe.within(HOOK_MS, runs.step(options));
  if (!mail) return undefined;
  const rest = prompts.merge(mail);
  if (rest === undefined) runs.handed(mail);
  return rest ?? mail.text;
}

/**
 * Adds the mail for the next model call to a prompt or to a tool's result, and shows it to the person.
 * @template {object} Carrier
 * @param {EngineInterface} $
 * @param {Carrier} carrier
 * @param {{ byHuman: boolean }} options
 */
export async function withMail($, carrier, options) {
  const text = await takeMail(options);
  if (!text) return carrier;
  prompts.rides(text);
  if (!state.isHeadless) $.ui.log(text);
  return withContext(carrier, text);
}

/**
 * @template {object} Carrier
 * @param {Carrier & { context?: readonly string[] }} carrier A prompt or a tool's result.
 * @param {string} text What the model should read with it.
 * @returns {Carrier}
 */
export function withContext(carrier, text) {
  return { ...carrier, context: [...(carrier.context ?? []), text] };
}

/**
 * Has the model read this at its next call, without waking it.
 * @param {EngineInterface} $
 * @param {string} text
 */
async function addNote($, text) {
  await $.session.append({ message: { type: "user", content: [{ type: "text", text }] } });
}
