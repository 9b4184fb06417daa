// The adapter's end of the pipe. It keeps a host process running, makes calls to it, and passes its pushes on.
// It uses nothing of Node, because Claude Code offers none of Node to a mod. docs/pipe.md describes the protocol.

/** @import { Calls, HostPush, Notify, ToolCall, ToolResult } from "./pipe_schema" */

/**
 * @typedef {object} Output Where a host process's output goes.
 * @property {(text: string) => void} stdout Takes text as it comes, which need not be whole lines.
 * @property {(text: string) => void} stderr
 * @property {(how: string) => void} ended Called once, after all output, and also if the process could not start.
 */

/**
 * @typedef {object} HostProcess
 * @property {(text: string) => void} write Writes to its standard input, and never throws.
 * @property {() => void} kill Ends it at once.
 */

/** @typedef {(output: Output) => HostProcess} Spawn Starts a host process. */

/** @typedef {(ms: number, action: () => void) => { cancel(): void }} After Sets a timer. */

/**
 * @template Push
 * @typedef {object} Listener
 * @property {(push: Push | Notify) => unknown} onPush The client's own problems come here too, as `notify`.
 * @property {() => unknown} onRestart A new host has replaced one that died. It knows nothing until `join` is called.
 */

/** @typedef {{ type: "result", call: number, value?: unknown, error?: string }} Result */

const STUCK_MS = 60_000; // a healthy host may wait 10 s for the store's lock, and as long again for each earlier call
const RESTART_MS_MAX = 60_000;
const STDERR_CHARS = 2000;
const ARGUMENT_CHARS = 2000;
const NO_ANSWER =
  "The team's process failed, so this may or may not be done. Check with team_info before you repeat it.";

/** The `why` of an agent at a dialog. */
export const AT_DIALOG = "waiting for its human";

/**
 * A tool call as the host wants to hear of it: without the bulk of its arguments, such as a whole file.
 * @param {string} name
 * @param {unknown} args
 * @returns {ToolCall}
 */
export function toolCall(name, args) {
  const texts = Object.entries(args ?? {}).filter(([, value]) => typeof value === "string");
  return { name, arguments: Object.fromEntries(texts.map(([key, text]) => [key, text.slice(0, ARGUMENT_CHARS)])) };
}

/**
 * The two type parameters are for a host that extends the schema, as Pi's does.
 * @template {Record<keyof AllCalls, { fields: object, result: unknown }>} [AllCalls=Calls]
 * @template {{ type: string }} [Push=HostPush]
 */
export class Pipe {
  #spawn;
  #after;
  /** @type {HostProcess | undefined} */
  #host;
  /** @type {Listener<Push> | undefined} */
  #listener;
  /** @type {((listener: Listener<Push>) => unknown)[]} What has happened while nobody listened. */
  #backlog = [];
  /** @type {Map<number, (value?: unknown) => void>} The calls that await a result, by number. */
  #waiting = new Map();
  #lastCall = 0;
  #restartMs = 0;
  /** @type {{ cancel(): void } | undefined} */
  #restartTimer;
  /** Why the last host ended, until a new one has said something. */
  #lastProblem = "";
  #quitting = false;

  /**
   * @param {Spawn} spawn
   * @param {After} after
   */
  constructor(spawn, after) {
    this.#spawn = spawn;
    this.#after = after;
  }

  /**
   * Sets who is told of pushes. While there is no listener, they are kept for the next one.
   * @param {Listener<Push> | undefined} listener
   */
  listen(listener) {
    this.#listener = listener;
    for (const action of this.#backlog.splice(0)) this.#emit(action);
  }

  /** Starts the host. Whenever it dies, it is started again. */
  start() {
    const startedAt = Date.now();
    let unfinished = "";
    let errors = "";
    /** @type {Output} */
    const output = {
      stdout: (text) => {
        const lines = (unfinished + text).split("\n");
        unfinished = lines.pop() ?? "";
        for (const line of lines) this.#receive(line);
      },
      stderr: (text) => {
        errors = (errors + text).slice(-STDERR_CHARS);
      },
      ended: (how) => {
        const lastError = errors.trim().split("\n").pop();
        this.#hostEnded(lastError || how, Date.now() - startedAt);
      },
    };
    try {
      this.#host = this.#spawn(output);
    } catch (error) {
      output.ended(String(error));
    }
  }

  /**
   * Makes a call that needs no result.
   * @template {keyof AllCalls & string} Name
   * @param {Name} name
   * @param {AllCalls[Name]["fields"]} fields
   */
  tell(name, fields) {
    this.#write({ type: name, ...fields });
  }

  /**
   * Makes a call and gives its result. It never rejects, so that the agent carries on: it gives undefined if the
   * result is null, if the call fails, or if the host is dead or stuck.
   * @template {keyof AllCalls & string} Name
   * @param {Name} name
   * @param {AllCalls[Name]["fields"]} fields
   * @returns {Promise<NonNullable<AllCalls[Name]["result"]> | undefined>}
   */
  ask(name, fields) {
    return /** @type {Promise<NonNullable<AllCalls[Name]["result"]> | undefined>} */ (this.#call(name, fields));
  }

  /**
   * Runs one of the team's tools. There is always something for the model to read.
   * @param {string} name
   * @param {Record<string, unknown>} args
   * @returns {Promise<ToolResult>}
   */
  async callTool(name, args) {
    const result = /** @type {ToolResult | undefined} */ (await this.#call("tool", { name, arguments: args }));
    return result ?? { text: NO_ANSWER, failed: true, sequel: "goes_on" };
  }

  /** Stops the host cleanly and for good. If the pipe closed without this, the team would see a crash. */
  async quit() {
    this.#quitting = true;
    this.#restartTimer?.cancel();
    await this.#call("quit", {});
  }

  /**
   * Gives the result of `work`, or undefined after `ms`, where the harness will not wait long. The work goes on.
   * @template T
   * @param {number} ms
   * @param {Promise<T>} work
   * @returns {Promise<T | undefined>}
   */
  within(ms, work) {
    return new Promise((resolve, reject) => {
      const timer = this.#after(ms, () => resolve(undefined));
      work.then(resolve, reject).finally(() => timer.cancel());
    });
  }

  /**
   * @param {string} name
   * @param {object} fields
   * @returns {Promise<unknown>}
   */
  #call(name, fields) {
    const host = this.#host;
    if (!host) return Promise.resolve(undefined);
    const number = ++this.#lastCall;
    return new Promise((resolve) => {
      const stuckTimer = this.#after(STUCK_MS, () => host.kill());
      this.#waiting.set(number, (value) => {
        stuckTimer.cancel();
        this.#waiting.delete(number);
        resolve(value ?? undefined);
      });
      this.#write({ type: name, call: number, ...fields });
    });
  }

  /** @param {object} call */
  #write(call) {
    // JSON may escape half of a surrogate pair, but such text has no UTF-8 form and could not be stored.
    const line = JSON.stringify(call, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
    this.#host?.write(`${line}\n`);
  }

  /** @param {string} line */
  #receive(line) {
    const message = parse(line);
    if (!message) return;
    this.#lastProblem = "";
    if (message.type === "result") {
      const { call, value, error } = /** @type {Result} */ (message);
      if (error) this.#notify(error);
      this.#waiting.get(call)?.(value);
    } else {
      this.#emit((listener) => listener.onPush(/** @type {Push} */ (message)));
    }
  }

  /**
   * @param {string} why
   * @param {number} livedMs
   */
  #hostEnded(why, livedMs) {
    this.#host = undefined;
    for (const answer of this.#waiting.values()) answer();
    if (this.#quitting) return;
    if (why !== this.#lastProblem) this.#notify(`The team's process ended (${why}). It is being started again.`);
    this.#lastProblem = why;

    // The first restart is at once, so that a run under way finds its tools working. Each one after it waits longer.
    const delayMs = livedMs > RESTART_MS_MAX ? 0 : this.#restartMs;
    this.#restartMs = Math.min(delayMs * 3 + 100, RESTART_MS_MAX);
    if (delayMs === 0) this.#restart();
    else this.#restartTimer = this.#after(delayMs, () => this.#restart());
  }

  #restart() {
    this.start();
    if (this.#host) this.#emit((listener) => listener.onRestart());
  }

  /** @param {string} text */
  #notify(text) {
    // If even this fails, there is nobody left to tell.
    this.#emit(
      (listener) => listener.onPush({ type: "notify", text }),
      () => {},
    );
  }

  /**
   * Calls the listener. An error that escaped from here could end the harness, so it is shown to the person instead.
   * @param {(listener: Listener<Push>) => unknown} action
   * @param {(error: unknown) => void} onError
   */
  async #emit(action, onError = (error) => this.#notify(`teammates: ${error}`)) {
    try {
      if (this.#listener) await action(this.#listener);
      else this.#backlog.push(action);
    } catch (error) {
      onError(error);
    }
  }
}

/**
 * Gives undefined for a line that is not the host's, such as one that the user's Python set-up has printed.
 * @param {string} line
 * @returns {{ type: string } | undefined}
 */
function parse(line) {
  try {
    const message = JSON.parse(line);
    return typeof message?.type === "string" ? message : undefined;
  } catch {
    return undefined;
  }
}
