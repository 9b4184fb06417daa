// The mod that makes Claude Code a teammate. Its hooks report Claude Code's events, and hand mail to the model.
// Claude Code skips a hook that fails, so nothing here can stop the agent. It calls a run a "turn".
//
// With managed settings, or on a Team or Enterprise plan, Claude Code's guard skips our hooks on `classic.*` and
// `session.compact`. What those report is then worked out by `errors.js`, `jobs.js` and `compactions.js`.

/** @import { EngineInterface, On, ToolCallInput } from "claude-code" */
/** @import { ToolResult } from "../../host/pipe_schema" */
/** @import { RunError } from "../../host/runs.js" */

import { toolCall } from "../../host/pipe.js";
import { NOT_FOR_SUBAGENTS } from "../../host/runs.js";
import { expectCompaction, hasCompactedAsTyped, hasCompactedSinceLastCall, keepsLastMessages } from "./compactions.js";
import { FAILURES, lastError } from "./errors.js";
import { hasJobs, noteNotice, noteResult, stopIfLeftRunning } from "./jobs.js";
import {
  dialogs,
  HOOK_MS,
  join,
  joinAsTyped,
  pipe,
  prepareHost,
  preparePlainHost,
  prompts,
  refreshTools,
  reportCompaction,
  reportCompactionInTurn,
  reportCompactionLate,
  reportSession,
  runs,
  state,
  usage,
  withContext,
  withMail,
} from "./member.js";
import { speaksAs } from "./shell.js";
import { Step } from "./step.js";
import { descriptions, isTeamTool, TOOL_PREFIX } from "./tools.js";

/** @typedef {{ deny: string, result?: undefined, isError?: undefined }} Denial */

const HUMAN_ORIGINS = ["composer", "bridge", "sdk", "auto-continuation"];
const QUIT_MS = 1000;
const REDRAW_MS = 1000; // by when the conversation shows what a command has done to it
const STREAM_MS = 3000; // for the rest of the model's answer; with the call itself it must fit in a hook's time
const CUT_SHORT = "The team has stopped this subagent before it had finished.";
const HOST_FILE = "host.json"; // which `team setup claude` writes
const MOVED = "teammates has been moved or uninstalled since it was set up. Run `team setup claude` again.";
const JOIN = { name: "team-join", description: "Join a team of agents", argumentHint: "TEAM [NAME]" };

/** @type {RunError | undefined} The error with which the turn is ending. */
let turnError;
/** @type {boolean | undefined} Whether the turn is ending while a job runs, or a timer is set, that will start another. */
let hasBackgroundWork;
/** Whether it has been shown that Claude Code's guard is absent. */
let hasNoGuard = false;
/** @type {Set<string>} The ids of the calls under way whose file the host has been asked about. */
const checkedEdits = new Set();
let hasNoScreen = false;
/** The main agent's latest step. */
let step = new Step();

/**
 * Each hook is given Claude Code's interface, the event, and the function that passes the event on.
 * @param {On} on
 */
export function register(on) {
  hookSession(on);
  hookTurns(on);
  hookTools(on);

  on("session.start", async ($, e, next) => {
    hasNoScreen = e.isInteractive === false;
    const hostFile = `${$.plugin.root}/${HOST_FILE}`;
    state.isPlain = await $.fs.exists(hostFile);
    if (state.isPlain) {
      await preparePlainHost($, JSON.parse(await $.fs.read(hostFile)));
      await $.command.register(JOIN);
    } else {
      await prepareHost($, JSON.parse((await $.env.get("TEAM_HOST")) ?? ""));
      hookWhatTheGuardSkips(on);
      await pipe.within(HOOK_MS, join($, {}));
    }
    return next(e);
  });

  on("command.run", { command: "team-join" }, async ($, e, next) => {
    if (!state.isPlain) return next(e);
    const [team, name = null, ...rest] = e.args.split(/\s+/).filter(Boolean);
    if (!team || rest.length > 0) return { text: `Usage: /team-join ${JOIN.argumentHint}` };
    const [python] = JSON.parse(await $.fs.read(`${$.plugin.root}/${HOST_FILE}`));
    if (!(await $.fs.exists(python).catch(() => true))) return { text: MOVED };
    await joinAsTyped($, { team, name, new: false });
    const { member } = state;
    return { text: member ? `${member.name} is on the team ${member.team}.` : "This agent is not on a team." };
  });
}

/**
 * The guard tells the model of each hook that it skips, so a Claude Code that may never join a team gets none of these.
 * @param {On} on
 */
function hookWhatTheGuardSkips(on) {
  on("classic.SessionStart", (_, e, next) => {
    hasNoGuard = true;
    return next(e);
  });

  on("session.compact", async (_, e, next) => {
    const result = await next(e);
    if (e.agentId === undefined && e.trigger !== "precompute" && result.messages && !state.turnId) reportCompaction();
    return result;
  });

  on("classic.StopFailure", (_, e, next) => {
    turnError = { text: e.last_assistant_message ?? e.error_details ?? "", failure: FAILURES[e.error] };
    return next(e);
  });

  on("classic.Stop", (_, e, next) => {
    hasBackgroundWork = Boolean(e.background_tasks?.length || e.session_crons?.length);
    return next(e);
  });
}

/** @param {On} on */
function hookSession(on) {
  on("session.load", async ($, e, next) => {
    const result = await next(e);
    if (result.id) await reportSession($, result.id);
    return result;
  });

  on("command.run", { command: "compact" }, async ($, e, next) => {
    await expectCompaction($);
    const result = await next(e);
    $.clock.after(REDRAW_MS, () => lookForCompaction($)); // a quick one is over before the state has changed
    return result;
  });

  // If we added to the messages of `session.compact` instead, those that are kept would lose the mail that rides on them.
  on("session.append", { door: "compaction" }, async (_, e, next) => {
    const isSummary = e.message.type === "user" && e.agentId === undefined;
    if (!isSummary || !state.member || !state.turnId) return next(e);
    const text = await reportCompactionInTurn(keepsLastMessages(e.message.content));
    if (!text) return next(e);
    return next({ ...e, message: { ...e.message, content: [...e.message.content, { type: "text", text }] } });
  });

  on("session.state", async ($, e, next) => {
    if (!state.isHeadless) dialogs?.changed(e.waitingFor); // `claude -p` has a state before its session has started
    if (e.status === "idle") await lookForCompaction($);
    return next(e);
  });

  on("ui.render", { component: "SessionMode" }, (_, e, next) =>
    next(state.member ? { ...e, props: { ...e.props, modes: [`[${state.member.name}]`, ...e.props.modes] } } : e),
  );

  on("session.end", async (_, e, next) => {
    if (e.reason !== "clear" && e.reason !== "resume") await pipe.within(QUIT_MS, pipe.quit());
    return next(e);
  });
}

/** @param {EngineInterface} $ */
async function lookForCompaction($) {
  if (await hasCompactedAsTyped($)) reportCompaction();
}

/** @param {On} on */
function hookTurns(on) {
  on("prompt.submit", async ($, e, next) => {
    if (e.origin.kind === "task-notification") noteNotice(e.text);
    if (e.turnId) step.prompted();
    if (!HUMAN_ORIGINS.includes(e.origin.kind)) return next(e);
    if (e.turnId) {
      runs.started({ byHuman: true }); // this prompt waits in a queue, so no mail may go with it
      return next(e);
    }
    await refreshTools($);
    const entered = await next(await withMail($, e, { byHuman: true }));
    if (entered.drop && !state.turnId) {
      prompts.forgetUnanswered();
      runs.ended({ outcome: "aborted" });
    }
    return entered;
  });

  on("turn.start", (_, e, next) => {
    if (e.agentId === undefined) {
      state.turnId = e.turnId;
      prompts.hand();
      runs.started({ byHuman: false });
    }
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    if (next.signal.aborted) return yield* next(e); // Esc came while the turn's start was held, so no model is called
    if (e.agentId === undefined) {
      step = new Step();
      state.hasCalledModel = true;
      dialogs.askedPermission = false;
      prompts.modelCalled();
      runs.modelCalled();
      if (await hasCompactedSinceLastCall($, e.messageCount)) await reportCompactionLate($);
    } else if ((await pipe.within(HOOK_MS, pipe.ask("subagent_step", { run: e.turnId }))) === false) {
      // Only the main agent's turn can be aborted. A subagent ends when we answer in its model's place.
      yield { kind: "text", index: 0, text: CUT_SHORT };
      yield { kind: "stop", stopReason: "end_turn", usage: null };
      return { turnId: e.turnId, index: e.index, answer: CUT_SHORT, toolUses: [], stopReason: "end_turn", usage: null };
    }
    const result = yield* next(e);
    if (e.agentId === undefined) {
      step.answered(result?.toolUses ?? []);
      if (result?.toolUses?.length || result?.stopReason === "end_turn") prompts.forgetUnanswered();
      if (result?.answer) pipe.tell("said", { text: result.answer });
    }
    usage.report(result?.usage, (await $.session.usage()).cost?.usd);
    return result;
  });

  on("turn.complete", async ($, e, next) => {
    if (e.agentId !== undefined) return next(e);
    // When the person says no at a dialog, the turn ends as if with an empty answer, and Claude Code awaits their word.
    const wasRefused = dialogs.askedPermission && e.reason === "answer" && !e.answer && !step.isLast;
    if (e.isAborted || wasRefused) {
      prompts.hand();
      runs.seen(await prompts.leftInConversation(() => $.session.messages()));
      runs.ended({ outcome: "aborted" });
    } else if (e.reason === "error") {
      prompts.hand();
      runs.failed(turnError ?? (await lastError($).catch(() => ({ text: "" }))));
    } else {
      const background = hasBackgroundWork ?? (state.member !== null && (await hasJobs($).catch(() => false)));
      runs.ended({ outcome: "ok", text: e.answer, background });
    }
    prompts.forgetHanded();
    prompts.forgetUnanswered();
    if (state.turnId === e.turnId) state.turnId = undefined;
    turnError = undefined;
    hasBackgroundWork = undefined;
    return next(e);
  });
}

/**
 * A call meets these in order: `tool.call`, `tool.check`, and `tool.run` if it has been allowed.
 * @param {On} on
 */
function hookTools(on) {
  on("tool.describe", { tool: "mcp__team__team_send" }, async (_, e, next) => {
    const described = await next(e);
    return { ...described, description: descriptions.get(e.tool) ?? described.description };
  });

  on("tool.call", async ($, e, next) => {
    const speaksAsMember = isTeamTool(e.tool) || (state.member && speaksAs(state.member.name, e));
    if (speaksAsMember && e.agentId !== undefined) return { deny: NOT_FOR_SUBAGENTS.text };
    const { turnId } = state;
    const result = await unlessClaimed(e, async () =>
      (await isHeldByPlanMode($, e)) ? answerOf(await callTeamTool(e)) : next(e),
    ).finally(() => {
      checkedEdits.delete(e.tool_use_id);
      dialogs.stopAsking(e.tool_use_id);
    });
    if (result.deny) return result;
    if (!result.isError) noteResult(e.tool, result.result);
    if (turnId && turnId === state.stoppedTurnId && e.agentId === undefined) stopIfLeftRunning($, result.result);
    // After an interruption, or a no at a dialog, there may be no further model call for mail to join.
    const runGoesOn = !next.signal.aborted && !step.mayBeLast && !(dialogs.askedPermission && result.isError);
    return e.agentId === undefined && state.turnId && runGoesOn ? withMail($, result, { byHuman: false }) : result;
  });

  on("tool.check", async (_, e, next) => {
    const verdict = await next(e);
    if (verdict.decision !== "ask" || !e.tool_use_id) return verdict;
    // Plan mode or a policy may have the dialog come whatever we say.
    if (!state.isHeadless) dialogs.startAsking(e.tool_use_id, toolCall(e.tool, e.input));
    if (verdict.rule || verdict.hook) return verdict;
    const needsNoLeave = isTeamTool(e.tool) || (await readsAttachment(e.tool, e.input));
    return needsNoLeave ? /** @type {const} */ ({ decision: "allow" }) : verdict;
  });

  on("tool.run", async (_, e, next) => {
    const id = e.tool_use_id;
    dialogs.stopAsking(id);
    pipe.tell("tool_started", { id, tool: toolCall(e.tool, e) });
    try {
      return isTeamTool(e.tool) ? await runTeamTool(e) : await unlessClaimed(e, () => next(e));
    } finally {
      pipe.tell("tool_ended", { id });
    }
  });
}

/**
 * Plan mode would ask about each of our tools, whatever the rules allow. Under the guard, that question stands.
 * @param {EngineInterface} $
 * @param {ToolCallInput} call
 */
async function isHeldByPlanMode($, { tool, tool_use_id: _, ...input }) {
  if (!hasNoGuard || !isTeamTool(tool)) return false;
  const verdict = await $.tool.check({ tool, input });
  return verdict.decision === "ask" && !verdict.rule && /plan mode/.test(verdict.reason ?? "");
}

/** @param {ToolCallInput} call */
function callTeamTool({ tool, tool_use_id: _, ...args }) {
  return pipe.callTool(tool.slice(TOOL_PREFIX.length), args);
}

/**
 * @param {ToolResult} result
 * @returns {Denial | { result: string, deny?: undefined, isError?: undefined }}
 */
function answerOf({ text, failed }) {
  return failed ? { deny: text } : { result: text };
}

/**
 * Only the hook `tool.run` can end the turn with its answer.
 * @param {ToolCallInput} call
 */
async function runTeamTool(call) {
  const result = await callTeamTool(call);
  if (hasNoScreen && !state.isHeadless) return answerOf(result); // `claude -p` quits after its turn, so no reply wakes it
  const tools = result.sequel === "goes_on" ? undefined : await pipe.within(STREAM_MS, step.tools);
  const ends = step.endsWith(runs.hasUnseenMail() ? "goes_on" : result.sequel, tools);
  return ends ? { result: result.text, isEnd: true } : answerOf(result);
}

/**
 * @param {string} tool
 * @param {unknown} input
 */
async function readsAttachment(tool, input) {
  const path = Object(input).file_path;
  return tool === "Read" && pipe.within(HOOK_MS, pipe.ask("is_attachment", { path }));
}

/**
 * Stops a call that would write a teammate's file. That is best done before the person is asked about the call, but
 * the guard may keep its path from the host until it has been allowed.
 * @template {{ deny?: string }} Result
 * @param {ToolCallInput} call
 * @param {() => Promise<Result>} goOn
 * @returns {Promise<Result | Denial>}
 */
async function unlessClaimed(call, goOn) {
  let path;
  if (call.tool === "Edit" || call.tool === "Write") path = call.file_path;
  if (call.tool === "NotebookEdit") path = call.notebook_path;
  if (typeof path !== "string" || checkedEdits.has(call.tool_use_id)) return goOn();
  const edit = await pipe.within(HOOK_MS, pipe.ask("check_edit", { path }));
  if (edit) checkedEdits.add(call.tool_use_id);
  if (edit?.verdict === "stop") return { deny: edit.text };
  const result = await goOn();
  return edit?.verdict === "warn" && !result.deny ? withContext(result, edit.text) : result;
}
