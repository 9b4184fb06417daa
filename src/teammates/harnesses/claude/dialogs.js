// Reports why Claude Code is blocked: by the dialog at which it waits for its human, or for want of the team's tools.

/** @import { Pipe } from "../../host/pipe.js" */
/** @import { ToolCall } from "../../host/pipe_schema" */

import { AT_DIALOG } from "../../host/pipe.js";

export class Dialogs {
  /** Whether a permission dialog has opened since the last model call. */
  askedPermission = false;
  #pipe;
  /** @type {string | undefined} Why the model does not have the team's tools. */
  #obstacle;
  /** @type {string | undefined} Claude Code's words for the kind of dialog that is open. */
  #waitingFor;
  /** @type {Map<string, ToolCall>} The calls that wait for a permission, by their ids. The first has the dialog. */
  #asking = new Map();

  /** @param {Pipe} pipe */
  constructor(pipe) {
    this.#pipe = pipe;
  }

  /** @param {string | undefined} obstacle Why the model does not have the team's tools, if it does not. */
  obstructed(obstacle) {
    this.#obstacle = obstacle;
    this.#report();
  }

  /** @param {string | undefined} waitingFor The kind of dialog that is open now, if one is. */
  changed(waitingFor) {
    if (waitingFor === "permission prompt") this.askedPermission = true;
    this.#waitingFor = waitingFor;
    this.#report();
  }

  /**
   * @param {string} id
   * @param {ToolCall} call
   */
  startAsking(id, call) {
    this.#asking.set(id, call);
  }

  /**
   * This call has been allowed or refused, so the dialog may now be the next one's.
   * @param {string} id
   */
  stopAsking(id) {
    if (this.#asking.delete(id) && this.#asking.size > 0) this.#report();
  }

  #report() {
    const tool = this.#waitingFor === "permission prompt" ? this.#asking.values().next().value : undefined;
    if (this.#obstacle) this.#pipe.tell("blocked", { why: this.#obstacle });
    else if (tool) this.#pipe.tell("blocked", { why: AT_DIALOG, tool });
    else this.#pipe.tell("blocked", { why: this.#waitingFor ? `${AT_DIALOG}: ${this.#waitingFor}` : null });
  }
}
