// Turns OpenCode's events into facts for the host: runs, tool calls, dialogs, usage and compactions.

/** @import { Pipe } from "../../host/pipe.js" */
/** @import { ToolCall } from "../../host/pipe_schema" */
/** @import { RunError, Runs } from "../../host/runs.js" */
/** @import { OpenCodeEvent, SessionError, ToolPart } from "./opencode" */
/** @import { Session } from "./session.js" */

import { AT_DIALOG, toolCall } from "../../host/pipe.js";

/** @typedef {{ outcome: "ok" | "aborted", text: string } | { outcome: "failed", error: RunError }} Run */

/** @type {Record<string, RunError["failure"]>} */
const FAILURES = { ContextOverflowError: "overflow", ProviderAuthError: "login" };
const RETRY = "retry"; // the id under which a wait for another try is reported as a tool call
const RETRYING_MS = 20_000;
const PATCHED_PATH = /^\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$/gm;

export class Observer {
  /** @type {Run | undefined} The run under way, as it would be reported if it ended now. */
  run;
  /** Whether the person has typed in the run under way. */
  isHumans = false;
  /** @type {string | undefined} Why the model could not answer mail. */
  obstacle;
  /** @type {number | undefined} When the model call that OpenCode keeps trying first failed. */
  #failingSince;
  /** @type {Map<string, { tool?: ToolCall, title?: string }>} What each open dialog is about, by its id. */
  #dialogs = new Map();
  /** @type {Set<string>} The ids of the tool calls under way, each of which OpenCode reports at all its output. */
  #calls = new Set();
  /** @type {Set<string>} The ids of the steps whose usage has been reported, since OpenCode may repeat one. */
  #countedSteps = new Set();
  #compactionIsReported = false;
  /** The run is being aborted because its model call keeps failing. */
  #hasGivenUp = false;
  #pipe;
  #runs;
  #session;

  /**
   * @param {Pipe} pipe
   * @param {Runs} runs
   * @param {Session} session
   */
  constructor(pipe, runs, session) {
    this.#pipe = pipe;
    this.#runs = runs;
    this.#session = session;
  }

  /** @param {OpenCodeEvent} event */
  onEvent(event) {
    this.#onAnySession(event);
    const isOurs =
      this.#session.id && "sessionID" in event.properties && event.properties.sessionID === this.#session.id;
    if (isOurs) this.#onOurSession(event);
  }

  /**
   * A subagent's tool calls, dialogs and usage count as the member's.
   * @param {OpenCodeEvent} event
   */
  #onAnySession({ type, properties }) {
    const { id, subagents } = this.#session;
    switch (type) {
      case "permission.asked": {
        const args = { path: properties.patterns.join(", "), ...properties.metadata };
        this.#dialogs.set(properties.id, { tool: toolCall(properties.permission, args) });
        this.#reportDialogs();
        break;
      }
      case "question.asked":
        this.#dialogs.set(properties.id, { title: properties.questions.map(({ question }) => question).join(" ") });
        this.#reportDialogs();
        break;
      case "permission.replied":
      case "permission.rejected":
      case "question.replied":
      case "question.rejected": {
        // After a no, OpenCode ends the run and awaits the person's word, unless they gave the model a reason.
        const refused = properties.reply === "reject" || type.endsWith("rejected");
        if (refused && this.run && properties.sessionID === id) this.run = { outcome: "aborted", text: "" };
        this.#dialogs.delete(properties.requestID);
        this.#reportDialogs();
        break;
      }
      case "message.part.updated": {
        const { part } = properties;
        if (part.type === "tool" && (part.sessionID === id || subagents.has(part.sessionID))) this.#onToolCall(part);
        if (part.type !== "step-finish" || this.#countedSteps.has(part.id)) break;
        this.#countedSteps.add(part.id);
        if (part.sessionID === id) this.#failingSince = undefined;
        this.#pipe.tell("usage", { tokens: part.tokens.total, cost: part.cost });
        break;
      }
      case "session.created":
        if (id && properties.info.parentID === id) subagents.set(properties.info.id, true);
        break;
      case "session.status":
        if (subagents.has(properties.sessionID)) subagents.set(properties.sessionID, properties.status.type !== "idle");
        break;
    }
  }

  /** @param {OpenCodeEvent} event */
  #onOurSession({ type, properties }) {
    switch (type) {
      case "session.status":
        if (properties.status.type === "retry") this.#onRetry(properties.status);
        else if (this.#calls.delete(RETRY)) this.#pipe.tell("tool_ended", { id: RETRY });
        if (properties.status.type === "idle" || this.run) break;
        this.run = { outcome: "ok", text: "" };
        this.#runs.started({ byHuman: false });
        break;
      case "session.error":
        if (this.run && !this.#hasGivenUp) this.run = endedBy(properties.error);
        break;
      case "session.idle":
        if (this.run) this.#endRun(this.run);
        break;
      case "session.compacted":
        if (!this.#compactionIsReported) this.#pipe.tell("compacted", {});
        this.#compactionIsReported = false;
        break;
      case "session.deleted":
        this.#session.deleted();
        break;
    }
  }

  /** OpenCode does not wait for its event to be heard, so that would come too late for the next model call. */
  reportCompactionEarly() {
    this.#compactionIsReported = true;
    this.#pipe.tell("compacted", {});
  }

  /** @param {string | undefined} obstacle */
  setObstacle(obstacle) {
    this.obstacle = obstacle;
    this.#reportDialogs();
  }

  /**
   * OpenCode may retry for hours. A run that mail started fails instead, so that the team knows and can act.
   * @param {{ message: string, next: number }} retry
   */
  #onRetry({ message, next }) {
    this.#failingSince ??= Date.now();
    this.#calls.add(RETRY);
    this.#pipe.tell("tool_started", { id: RETRY, tool: toolCall("retrying its model call", { description: message }) });
    if (!this.run || this.isHumans || next - this.#failingSince < RETRYING_MS) return;
    this.run = { outcome: "failed", error: { text: message, retryable: true } };
    this.#hasGivenUp = true;
    this.#session.abort().catch(() => {});
  }

  /** @param {ToolPart} part */
  #onToolCall({ id, tool, state }) {
    if (state.status !== "running") {
      if (this.#calls.delete(id)) this.#pipe.tell("tool_ended", { id });
    } else if (!this.#calls.has(id)) {
      this.#calls.add(id);
      const path = pathsWritten(tool, state.input).at(0);
      this.#pipe.tell("tool_started", { id, tool: toolCall(tool, { path, ...state.input }) });
    }
  }

  /** @param {Run} run */
  #endRun(run) {
    this.run = undefined;
    this.isHumans = false;
    this.#failingSince = undefined;
    this.#hasGivenUp = false;
    this.#countedSteps.clear();
    this.#calls.clear();
    this.#dialogs.clear();
    this.#reportDialogs();
    const background = [...this.#session.subagents.values()].includes(true);
    if (run.outcome === "failed") this.#runs.failed(run.error);
    else this.#runs.ended({ ...run, background });
  }

  #reportDialogs() {
    const [first] = this.#dialogs.values();
    this.#pipe.tell("blocked", { why: first ? AT_DIALOG : (this.obstacle ?? null), ...first });
  }
}

/**
 * @param {SessionError} error
 * @returns {Run}
 */
function endedBy({ name, data }) {
  if (name === "MessageAbortedError") return { outcome: "aborted", text: "" };
  const text = [name, data?.statusCode, data?.message].filter(Boolean).join(" ");
  const isUnexplained = !data?.message && ["APIError", "UnknownError"].includes(name);
  const retryable = Boolean(data?.isRetryable) || isUnexplained;
  return { outcome: "failed", error: { text, failure: FAILURES[name], status: data?.statusCode, retryable } };
}

/**
 * The files that a call of one of OpenCode's own tools would write.
 * @param {string} tool
 * @param {Record<string, unknown>} args
 */
export function pathsWritten(tool, args) {
  if (tool === "edit" || tool === "write") return [String(args.filePath)];
  return [...String(args.patchText ?? "").matchAll(PATCHED_PATH)].map((match) => match[1].trim());
}
