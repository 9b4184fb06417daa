// Reports what the model spends. That is done after each model call, so that a cap can stop the run.

/** @import { Pipe } from "../../host/pipe.js" */

export class Usage {
  #pipe;
  #reportedCost;

  /**
   * @param {Pipe} pipe
   * @param {number | undefined} cost What the session has cost so far.
   */
  constructor(pipe, cost) {
    this.#pipe = pipe;
    this.#reportedCost = cost;
  }

  /**
   * @param {object | null | undefined} usage of one call
   * @param {number | undefined} totalCost of the session
   */
  report(usage, totalCost) {
    const counts = Object.entries(usage ?? {}).filter(([kind]) => /^(in|out|cache).*tokens$/i.test(kind));
    const tokens = counts.reduce((sum, [, count]) => sum + Number(count), 0);
    if (!tokens) return;
    const cost = totalCost === undefined ? null : Math.max(0, totalCost - (this.#reportedCost ?? 0));
    this.#pipe.tell("usage", { tokens, cost });
    this.#reportedCost = totalCost;
  }
}
