// Reports a harness's runs over the pipe, and keeps count of the mail that has been handed to the harness.
// It suits a harness that says when a model call is made but not what is in it, as Claude Code and OpenCode do.

/** @import { Pipe } from "./pipe.js" */
/** @import { Calls, Mail, ToolResult } from "./pipe_schema" */

/** @typedef {Omit<Calls["run_failed"]["fields"], "received">} RunError What the harness knows of a failed model call. */

/** @type {ToolResult} What a subagent is told when it calls one of the team's tools. */
export const NOT_FOR_SUBAGENTS = {
  text: "Only the main agent is on the team. Report to it instead.",
  failed: true,
  sequel: "goes_on",
};

export class Runs {
  #pipe;
  /** The number of the last mail that has reached the harness. */
  #received = 0;
  /** @type {string[]} The ids of the messages that will be in the next model call. */
  #unseen = [];
  /** @type {string[]} The ids that were last reported as seen, which a host that has died may not have recorded. */
  #lastSeen = [];

  /** @param {Pipe} pipe */
  constructor(pipe) {
    this.#pipe = pipe;
  }

  /**
   * Has a host that has just started take the seat.
   * @param {string | null} session
   * @param {Omit<Calls["join"]["fields"], "session">} whom As whom, if `team run` has not said so.
   */
  async join(session, whom = {}) {
    this.#received = 0;
    const joined = this.#pipe.ask("join", { session, ...whom });
    this.seen(this.#lastSeen);
    await joined;
  }

  /**
   * Another conversation has the seat. Open requests come again, unless it `remembers` them.
   * @param {string | null} session
   */
  newSession(session, remembers = false) {
    if (!remembers) this.#lastSeen = [];
    this.#pipe.tell("new_session", { session, remembers });
  }

  /** @param {{ byHuman: boolean }} options */
  started({ byHuman }) {
    this.#pipe.tell("run_started", { by_human: byHuman });
  }

  /**
   * Asks for the mail for the next model call, which follows a person's prompt or a tool's result.
   * Call `handed` once the harness has taken it.
   * @param {{ byHuman: boolean }} options
   */
  async step({ byHuman }) {
    const mail = await this.#pipe.ask("step", { new_run: byHuman, by_human: byHuman });
    if (mail) this.received(mail);
    return mail;
  }

  /**
   * This mail is no longer on its way. Unless it is `handed` too, it comes again after the run.
   * @param {Mail} mail
   */
  received(mail) {
    this.#received = Math.max(this.#received, mail.number);
  }

  /**
   * This mail will be in the next model call.
   * @param {Mail} mail
   */
  handed(mail) {
    this.received(mail);
    this.#unseen.push(...mail.ids);
  }

  /**
   * Whether this is the last mail that was handed over, and no model call has been made since.
   * @param {Mail} mail
   */
  awaitsModelCall(mail) {
    return this.#received === mail.number && this.#unseen.length > 0;
  }

  /** Whether mail has been handed over that no model call has had yet. */
  hasUnseenMail() {
    return this.#unseen.length > 0;
  }

  /** A model call is being made, with all that was handed over. */
  modelCalled() {
    this.seen(this.#unseen.splice(0));
  }

  /** @param {string[]} ids Of messages that are in the conversation. */
  seen(ids) {
    if (ids.length === 0) return;
    this.#lastSeen = ids;
    this.#pipe.tell("seen", { ids });
  }

  /** @param {Omit<Calls["run_ended"]["fields"], "received">} ending */
  ended(ending) {
    this.#unseen = [];
    this.#pipe.tell("run_ended", { ...ending, received: this.#received });
  }

  /** @param {RunError} error */
  failed(error) {
    this.#lastSeen = []; // the team has them come again
    this.#unseen = [];
    this.#pipe.tell("run_failed", { ...error, received: this.#received });
  }
}
