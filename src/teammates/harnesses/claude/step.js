// Decides whether the tool calls of one step end the turn, so that no model call is spent only on ending it.

/** @import { ToolResult } from "../../host/pipe_schema" */

import { isTeamTool } from "./tools.js";

/** Claude Code ends a turn if any one result of a step says so. So only the last may, once all the others are known. */
export class Step {
  /** Whether a result has told Claude Code to end the turn. */
  isLast = false;
  /** Whether the next model call may yet turn out not to be needed. No mail should be put into such a call. */
  mayBeLast = false;
  #hasPrompt = false;
  /** @type {ToolResult["sequel"][]} */
  #sequels = [];
  /** @type {(tools: string[]) => void} */
  #settle = () => {};
  /** @type {Promise<string[]>} The tools that the model calls. Claude Code runs the first while the rest still come. */
  tools = new Promise((resolve) => {
    this.#settle = resolve;
  });

  /** @param {readonly { name: string }[]} calls All of the model's answer has come, with these. */
  answered(calls) {
    this.#settle(calls.map(({ name }) => name));
  }

  /** A prompt has been queued, which the next model call will have. */
  prompted() {
    this.#hasPrompt = true;
  }

  /**
   * Whether the result of a team tool should end the turn.
   * @param {ToolResult["sequel"]} sequel
   * @param {string[] | undefined} tools All that the step calls, if that is known.
   */
  endsWith(sequel, tools) {
    this.#sequels.push(sequel);
    const needsModel = !tools?.every(isTeamTool) || this.#hasPrompt || this.#sequels.includes("goes_on");
    const isComplete = this.#sequels.length === tools?.length;
    this.isLast = !needsModel && isComplete && this.#sequels.includes("ends");
    this.mayBeLast = this.isLast || (!needsModel && !isComplete);
    return this.isLast;
  }
}
