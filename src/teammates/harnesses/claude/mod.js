// Claude Code's events, told to the host loop. A hook that fails is skipped, so nothing here can stop the agent.

import { Relay } from "../relay.js";

const OURS = "mcp__team__";
const HUMAN = ["composer", "bridge", "sdk", "auto-continuation"];
const EDITORS = ["Edit", "Write", "NotebookEdit"];
const HOOK_MS = 8000; // Claude Code goes on without a hook after 10 s, and mail that came later would pass for seen
// What a name that is not here means, such as `invalid_request`, is in the error's text.
const FAILURES = {
  authentication_failed: "login",
  oauth_org_not_allowed: "login",
  account_on_hold: "login",
  verification_required: "login",
  cloud_credential_error: "login",
  billing_error: "limit",
  rate_limit: "limit",
  overloaded: "outage",
  server_error: "outage",
  model_not_found: "outage",
  max_output_tokens: "other",
};

const descriptions = new Map();
let relay;
let offered; // settles once the tools are registered
let brief = "";
let fresh = true; // the conversation has made no model call yet
let turn; // the id of the main loop's turn under way
let asked = false; // a dialog has opened since the last model call
let error; // with which the turn is ending
let background = false; // the turn is ending while a job runs, or a timer is set, that will start another
let cost; // of the session, when it was last reported
let tokens = 0; // since then

async function offer($, seat) {
  brief = seat.brief;
  $.ui.status(seat.name ? `[${seat.name}]` : undefined);
  for (const { name, description, parameters } of seat.name ? seat.tools : []) {
    // Registering a tool again would take them all away for a moment, so later descriptions go by `tool.describe`.
    const known = descriptions.get(OURS + name);
    descriptions.set(OURS + name, description);
    if (!known) await $.tool.register({ name, description, inputSchema: parameters, isDeferred: false });
    else if (known !== description) await $.ui.invalidate("tool.describe");
  }
}

/** The tools name today's teammates, and can be changed for free only before the first model call. */
async function refresh($) {
  const seat = fresh && (await relay.ask("seat"));
  if (seat) await offer($, seat);
}

async function wake($, mail) {
  await refresh($);
  const { drop } = await $.prompt.submit({ text: mail.text, wait: false }).catch(() => ({ drop: "refused" }));
  relay.handed(drop ? { ...mail, ids: [] } : mail);
  if (drop && !turn) relay.ended("aborted");
}

async function open($, argv) {
  const { token } = await $.process.open({ argv });
  return {
    write: (text) => $.process.send({ token, text }).catch(() => {}),
    read: () => $.process.read({ token }).then((piece) => (piece.stream === "stderr" ? "" : piece.text)),
  };
}

async function start($) {
  const argv = JSON.parse(await $.env.get("TEAM_HOST"));
  cost = (await $.session.usage()).cost?.usd;
  relay = new Relay({
    open: () => open($, argv),
    after: (ms, action) => $.clock.after(ms, action),
    answerMs: HOOK_MS,
    started: async () => {
      await relay.join(await $.session.id());
      if (turn) relay.tell("run_started", { by_human: false });
      await offered;
      relay.tell("ready");
    },
    inject: (mail) => wake($, mail),
    stop: () => turn && $.turn.abort({ turnId: turn }).catch(() => {}),
    seat: (seat) => (offered = offer($, seat)),
    notify: ({ text }) => $.ui.log(text),
  });
  await relay.start();
}

async function use(e, next) {
  const { tool, tool_use_id, agentId, ...args } = e;
  if (tool.startsWith(`${OURS}team_`)) {
    const { text, failed } = await relay.callTool(tool.slice(OURS.length), args, agentId !== undefined);
    return failed ? { deny: text } : { result: text };
  }
  const path = EDITORS.includes(tool) && (args.file_path ?? args.notebook_path);
  const claim = path && (await relay.ask("edit", { path }));
  if (claim?.verdict === "stop") return { deny: claim.text };
  const result = await next(e);
  return claim?.verdict === "warn" && !result.deny ? withContext(result, claim.text) : result;
}

function withContext(event, text) {
  return { ...event, context: [...(event.context ?? []), text] };
}

export function register(on) {
  on("session.start", async ($, e, next) => {
    await Promise.race([start($), new Promise((resolve) => $.clock.after(HOOK_MS, resolve))]);
    return next(e);
  });

  on("prompt.compose", async ($, e, next) => {
    const { sections } = await next(e);
    return { sections: brief ? [...sections, { id: "team:brief", text: brief, scope: "session" }] : sections };
  });

  on("tool.describe", { tool: "mcp__team__team_send" }, async ($, e, next) => {
    return { ...(await next(e)), description: descriptions.get(e.tool) };
  });

  on("prompt.submit", async ($, e, next) => {
    if (!HUMAN.includes(e.origin.kind)) return next(e);
    if (e.turnId) {
      relay.tell("run_started", { by_human: true }); // it waits in a queue, so no mail may go with it
      return next(e);
    }
    await refresh($);
    const mail = await relay.step(true);
    if (mail) $.ui.log(mail.text);
    const entered = await next(mail ? withContext(e, mail.text) : e);
    if (entered.drop && !turn) relay.ended("aborted");
    return entered;
  });

  on("turn.start", ($, e, next) => {
    if (e.agentId === undefined) {
      turn = e.turnId;
      relay.tell("run_started", { by_human: false });
    }
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    if (e.agentId === undefined) {
      fresh = asked = false;
      relay.calling();
    }
    return yield* next(e);
  });

  on("tool.call", async ($, e, next) => {
    const result = await use(e, next);
    // After a refusal or an interruption, no model call need follow.
    const goesOn = !result.deny && !next.signal.aborted && !(asked && result.isError);
    const mail = e.agentId === undefined && goesOn && (await relay.step(false));
    if (mail) $.ui.log(mail.text);
    return mail ? withContext(result, mail.text) : result;
  });

  on("tool.check", { tool: "Read" }, async ($, e, next) => {
    const verdict = await next(e);
    if (verdict.decision !== "ask" || verdict.rule) return verdict;
    return (await relay.ask("is_attachment", { path: e.input.file_path })) ? { decision: "allow" } : verdict;
  });

  on("classic.StopFailure", ($, e, next) => {
    error = { text: e.last_assistant_message ?? e.error_details ?? "", failure: FAILURES[e.error] };
    return next(e);
  });

  on("classic.Stop", ($, e, next) => {
    background = Boolean(e.background_tasks?.length || e.session_crons?.length);
    return next(e);
  });

  on("turn.complete", ($, e, next) => {
    tokens += Object.entries(e.usage ?? {}).reduce((sum, [kind, n]) => sum + (/^(in|out|cache)/.test(kind) ? n : 0), 0);
    if (e.agentId === undefined) {
      // When the human says no at a dialog, the turn ends as if with an answer, and Claude Code awaits their word.
      if (e.isAborted || (asked && e.reason === "answer" && !e.answer)) relay.ended("aborted");
      else if (e.reason === "error") relay.failed(error ?? { text: "" });
      else relay.ended("ok", e.answer, background);
      [turn, error, background] = [undefined, undefined, false];
    }
    return next(e);
  });

  on("session.measure", ($, e, next) => {
    if (tokens) relay.tell("usage", { tokens, cost: e.cost ? Math.max(0, e.cost.usd - (cost ?? 0)) : null });
    if (tokens) [tokens, cost] = [0, e.cost?.usd];
    return next(e);
  });

  on("session.state", ($, e, next) => {
    asked ||= e.waitingFor === "permission prompt";
    relay.tell("blocked", { why: e.waitingFor ? `waiting for its human: ${e.waitingFor}` : null });
    return next(e);
  });

  on("session.compact", async ($, e, next) => {
    const result = await next(e);
    if (e.agentId === undefined && e.trigger !== "precompute" && !result.skip) relay.tell("compacted");
    return result;
  });

  on("session.load", async ($, e, next) => {
    const result = await next(e);
    if (result.id) {
      [fresh, cost] = [true, (await $.session.usage()).cost?.usd];
      relay.tell("new_session", { session: result.id });
    }
    return result;
  });

  on("session.end", async ($, e, next) => {
    if (e.reason !== "clear" && e.reason !== "resume") await relay.quit();
    return next(e);
  });
}
