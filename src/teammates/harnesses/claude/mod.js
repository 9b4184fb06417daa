// The mod that makes Claude Code a teammate. It reports Claude Code's events over the pipe, and hands mail to the model.
// Claude Code skips a hook that fails, so nothing here can stop the agent. It calls a run a "turn".

/** @import { EngineInterface, On, ToolCallInput } from "claude-code" */
/** @import { HostProcess, Output } from "../../host/pipe.js" */
/** @import { HostPush, Mail, Membership } from "../../host/pipe_schema" */
/** @import { RunError } from "../../host/runs.js" */

import { Pipe, toolCall } from "../../host/pipe.js";
import { NOT_FOR_SUBAGENTS, Runs } from "../../host/runs.js";
import { Dialogs } from "./dialogs.js";
import { FAILURES } from "./errors.js";
import { Usage } from "./usage.js";

const TOOL_PREFIX = "mcp__team__";
const HUMAN_ORIGINS = ["composer", "bridge", "sdk", "auto-continuation"];
const HOOK_MS = 8000; // Claude Code goes on without a hook after 10 s, and mail that came later would pass for seen
const QUIT_MS = 1000;
const STUCK = "stuck"; // the status at which `headless.py` ends Claude Code
const CUT_SHORT = "The team has stopped this subagent before it had finished.";

/** @type {Pipe} */
let pipe;
/** @type {Runs} */
let runs;
/** @type {Dialogs} */
let dialogs;
/** @type {Usage} */
let usage;

/** Whether `headless.py` drives Claude Code, and so deals with its dialogs. */
let isHeadless = false;

/** @type {string | undefined} The member's name, as it is shown under the prompt. */
let badge;
let brief = "";
/** @type {Map<string, string>} The description of each tool that has been registered, by its full name. */
const descriptions = new Map();
/** @type {Promise<void> | undefined} It settles once the tools are registered. */
let toolsOffered;
/** Whether this session has made a model call, after which a change to the tools voids the provider's cache. */
let hasCalledModel = false;

/** @type {string | undefined} The id of the main agent's turn under way. */
let turnId;
/** @type {RunError | undefined} The error with which that turn is ending. */
let turnError;
/** Whether the turn is ending while a job runs, or a timer is set, that will start another. */
let hasBackgroundWork = false;
/** @type {string[]} The ids of the commands that a headless agent has put in the background. */
const jobs = [];

// The host

/** @param {EngineInterface} $ */
async function start($) {
  const argv = JSON.parse((await $.env.get("TEAM_HOST")) ?? "");
  isHeadless = argv.includes("--headless");
  const { cost } = await $.session.usage();
  pipe = new Pipe(
    (output) => spawnHost($, argv, output),
    (ms, action) => $.clock.after(ms, action),
  );
  runs = new Runs(pipe);
  dialogs = new Dialogs(pipe);
  usage = new Usage(pipe, cost?.usd);
  pipe.listen({ onPush: (push) => onPush($, push), onRestart: () => rejoin($) });
  pipe.start();
  await pipe.within(HOOK_MS, join($));
}

/**
 * @param {EngineInterface} $
 * @param {string[]} argv
 * @param {Output} output
 * @returns {HostProcess}
 */
function spawnHost($, argv, output) {
  const opened = $.process.open({ argv });
  opened
    .then(async ({ token }) => {
      while (true) {
        const piece = await $.process.read({ token });
        if ("exit" in piece) return String(piece.exit.signal ?? piece.exit.code);
        if ("text" in piece) output[piece.stream](piece.text);
      }
    })
    .catch(String)
    .then(output.ended);
  // These two fail only if the process has ended, which the loop above reports.
  return {
    write: (text) => opened.then(({ token }) => $.process.send({ token, text })).catch(() => {}),
    kill: () => opened.then(({ token }) => $.process.signal({ token, signal: "SIGKILL" })).catch(() => {}),
  };
}

/** @param {EngineInterface} $ */
async function join($) {
  await runs.join(await $.session.id());
  if (turnId) runs.started({ byHuman: false });
  await toolsOffered;
  pipe.tell("ready", {});
}

/**
 * The name may have gone to another process while there was no host.
 * @param {EngineInterface} $
 */
async function rejoin($) {
  await join($);
  const membership = await pipe.ask("membership", {});
  if (membership && !membership.member) await offerTools($, membership);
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
      if (turnId) await $.turn.abort({ turnId }).catch(() => {}); // the turn may have ended meanwhile
      break;
    case "stop_jobs":
      await stopJobs($);
      break;
    case "membership":
      toolsOffered = offerTools($, push);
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
 * A command that is stopped in this way does not wake the model, as one that is killed would.
 * @param {EngineInterface} $
 */
async function stopJobs($) {
  for (const id of jobs.splice(0)) await $.tool.call({ tool: "TaskStop", task_id: id }).catch(() => {}); // it may be over
  pipe.tell("jobs_stopped", {});
}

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
  pipe.tell("ready", {});
}

/**
 * @param {EngineInterface} $
 * @param {string} session
 */
async function reportSession($, session) {
  hasCalledModel = false;
  usage = new Usage(pipe, (await $.session.usage()).cost?.usd);
  pipe.tell("new_session", { session });
}

// The brief and the tools

/**
 * @param {EngineInterface} $
 * @param {Membership} membership
 */
async function offerTools($, membership) {
  brief = membership.brief;
  showBadge($, membership.member ? `[${membership.member.name}]` : undefined);
  if (!membership.member) return;
  for (const { name, description, parameters } of membership.tools) {
    // Registering a tool again would take them all away for a moment, so later descriptions go by `tool.describe`.
    const known = descriptions.get(TOOL_PREFIX + name);
    descriptions.set(TOOL_PREFIX + name, description);
    if (!known) await $.tool.register({ name, description, inputSchema: parameters, isDeferred: false });
    else if (known !== description) await $.ui.invalidate("tool.describe");
  }
}

/**
 * On a screen a status looks like a warning, so there the badge goes among the footer's labels.
 * @param {EngineInterface} $
 * @param {string | undefined} text
 */
function showBadge($, text) {
  if (isHeadless) $.ui.status(text);
  else if (text !== badge) $.ui.invalidate("ui.render");
  badge = text;
}

/**
 * Has the tools name the present teammates, if that is still free.
 * @param {EngineInterface} $
 */
async function refreshTools($) {
  if (hasCalledModel) return;
  await toolsOffered; // a prompt can come while they are still being registered
  const membership = await pipe.within(HOOK_MS, pipe.ask("membership", {}));
  if (membership) await offerTools($, membership);
}

/** @param {ToolCallInput} call */
async function callTeamTool(call) {
  const { tool, tool_use_id: _, agentId, ...args } = call;
  const isSubagent = agentId !== undefined;
  const { text, failed } = isSubagent ? NOT_FOR_SUBAGENTS : await pipe.callTool(tool.slice(TOOL_PREFIX.length), args);
  return failed ? { deny: text } : { result: text };
}

/**
 * Asks about teammates' claims, if this call writes a file.
 * @param {ToolCallInput} call
 */
async function checkEdit(call) {
  let path;
  if (call.tool === "Edit" || call.tool === "Write") path = call.file_path;
  if (call.tool === "NotebookEdit") path = call.notebook_path;
  return typeof path === "string" ? pipe.within(HOOK_MS, pipe.ask("check_edit", { path })) : undefined;
}

// Mail

/**
 * @param {EngineInterface} $
 * @param {Mail} mail
 */
async function wake($, mail) {
  await refreshTools($);
  const { drop } = await $.prompt.submit({ text: mail.text, wait: false }).catch(() => ({ drop: "refused" }));
  if (drop) {
    runs.received(mail);
    if (!turnId) runs.ended({ outcome: "aborted" });
  } else {
    runs.handed(mail);
  }
}

/**
 * Adds the mail for the next model call to a prompt or to a tool's result, and shows it to the person.
 * @template {object} Carrier
 * @param {EngineInterface} $
 * @param {Carrier} carrier
 * @param {{ byHuman: boolean }} options
 */
async function withMail($, carrier, options) {
  const mail = await pipe.within(HOOK_MS, runs.step(options));
  if (!mail) return carrier;
  runs.handed(mail);
  if (!isHeadless) $.ui.log(mail.text);
  return withContext(carrier, mail.text);
}

/**
 * @template {object} Carrier
 * @param {Carrier & { context?: readonly string[] }} carrier A prompt or a tool's result.
 * @param {string} text What the model should read with it.
 * @returns {Carrier}
 */
function withContext(carrier, text) {
  return { ...carrier, context: [...(carrier.context ?? []), text] };
}

// Hooks. Each is given Claude Code's interface, the event, and the function that passes the event on.

/** @param {On} on */
export function register(on) {
  on("session.start", async ($, e, next) => {
    await start($);
    return next(e);
  });

  on("session.load", async ($, e, next) => {
    const result = await next(e);
    if (result.id) await reportSession($, result.id);
    return result;
  });

  on("session.compact", async (_, e, next) => {
    const result = await next(e);
    if (e.agentId !== undefined || e.trigger === "precompute" || !result.messages) return result;
    pipe.tell("compacted", {});
    if (!turnId || e.trigger !== "auto") return result;
    // The turn goes on with the summary alone, which may have lost the request.
    const mail = await pipe.within(HOOK_MS, runs.step({ byHuman: false }));
    if (!mail) return result;
    runs.handed(mail);
    return { ...result, messages: [...result.messages, { role: "user", text: mail.text, toolUses: [] }] };
  });

  on("session.state", (_, e, next) => {
    if (!isHeadless) dialogs.changed(e.waitingFor);
    return next(e);
  });

  on("ui.render", { component: "SessionMode" }, (_, e, next) =>
    next(badge ? { ...e, props: { ...e.props, modes: [badge, ...e.props.modes] } } : e),
  );

  on("session.end", async (_, e, next) => {
    if (e.reason !== "clear" && e.reason !== "resume") await pipe.within(QUIT_MS, pipe.quit());
    return next(e);
  });

  on("prompt.compose", async (_, e, next) => {
    const { sections } = await next(e);
    return { sections: brief ? [...sections, { id: "team:brief", text: brief, scope: "session" }] : sections };
  });

  on("prompt.submit", async ($, e, next) => {
    if (!HUMAN_ORIGINS.includes(e.origin.kind)) return next(e);
    if (e.turnId) {
      runs.started({ byHuman: true }); // this prompt waits in a queue, so no mail may go with it
      return next(e);
    }
    await refreshTools($);
    const entered = await next(await withMail($, e, { byHuman: true }));
    if (entered.drop && !turnId) runs.ended({ outcome: "aborted" });
    return entered;
  });

  on("turn.start", (_, e, next) => {
    if (e.agentId === undefined) {
      turnId = e.turnId;
      runs.started({ byHuman: false });
    }
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    if (e.agentId === undefined) {
      hasCalledModel = true;
      dialogs.askedPermission = false;
      runs.modelCalled();
    } else if ((await pipe.within(HOOK_MS, pipe.ask("subagent_step", { run: e.turnId }))) === false) {
      // Only the main agent's turn can be aborted. A subagent ends when we answer in its model's place.
      yield { kind: "text", index: 0, text: CUT_SHORT };
      yield { kind: "stop", stopReason: "end_turn", usage: null };
      return { turnId: e.turnId, index: e.index, answer: CUT_SHORT, toolUses: [], stopReason: "end_turn", usage: null };
    }
    const result = yield* next(e);
    if (e.agentId === undefined && result?.answer) pipe.tell("said", { text: result.answer });
    usage.report(result?.usage, (await $.session.usage()).cost?.usd);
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

  on("turn.complete", (_, e, next) => {
    if (e.agentId !== undefined) return next(e);
    // When the person says no at a dialog, the turn ends as if with an empty answer, and Claude Code awaits their word.
    const wasRefused = dialogs.askedPermission && e.reason === "answer" && !e.answer;
    if (e.isAborted || wasRefused) runs.ended({ outcome: "aborted" });
    else if (e.reason === "error") runs.failed(turnError ?? { text: "" });
    else runs.ended({ outcome: "ok", text: e.answer, background: hasBackgroundWork });
    turnId = undefined;
    turnError = undefined;
    hasBackgroundWork = false;
    return next(e);
  });

  on("tool.describe", { tool: "mcp__team__team_send" }, async (_, e, next) => {
    const described = await next(e);
    return { ...described, description: descriptions.get(e.tool) ?? described.description };
  });

  on("tool.check", async (_, e, next) => {
    const verdict = await next(e);
    if (verdict.decision !== "ask") return verdict;
    if (e.tool === "Read" && !verdict.rule) {
      const { file_path: path } = /** @type {{ file_path: string }} */ (e.input);
      const isAttachment = await pipe.within(HOOK_MS, pipe.ask("is_attachment", { path }));
      if (isAttachment) return /** @type {const} */ ({ decision: "allow" });
    }
    if (e.tool_use_id && !isHeadless) dialogs.startAsking(e.tool_use_id, toolCall(e.tool, e.input));
    return verdict;
  });

  on("tool.run", (_, e, next) => {
    dialogs.stopAsking(e.tool_use_id);
    return next(e);
  });

  on("tool.call", async ($, e, next) => {
    const edit = await checkEdit(e);
    if (edit?.verdict === "stop") return { deny: edit.text };
    const id = e.tool_use_id;
    pipe.tell("tool_started", { id, tool: toolCall(e.tool, e) });
    /** @type {Awaited<ReturnType<typeof next>>} */
    let result;
    try {
      result = e.tool.startsWith(`${TOOL_PREFIX}team_`) ? await callTeamTool(e) : await next(e);
    } finally {
      pipe.tell("tool_ended", { id });
      dialogs.stopAsking(id);
    }
    if (result.deny) return result;
    const job = /** @type {{ backgroundTaskId?: string } | undefined} */ (result.result)?.backgroundTaskId;
    if (job && isHeadless) jobs.push(job);
    if (edit?.verdict === "warn") result = withContext(result, edit.text);
    // After an interruption, or a no at a dialog, there may be no further model call for mail to join.
    const runGoesOn = !next.signal.aborted && !(dialogs.askedPermission && result.isError);
    return e.agentId === undefined && turnId && runGoesOn ? withMail($, result, { byHuman: false }) : result;
  });
}
