// The resident Python process: JSON lines both ways. It is started again whenever it dies.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";

const ANSWER_MS = 60_000; // then it is taken to be stuck, and is replaced
const RESTART_MS_MAX = 60_000;

export type Fields = Record<string, any>;

export interface Listener {
  /** Something that Python wants done. */
  effect(name: string, fields: Fields): void;
  /** The process died; its last words are in `why`. */
  died(why: string): void;
  /** A new process has taken its place, and knows nothing yet. */
  restarted(): void;
}

export class Child {
  private process?: ChildProcessWithoutNullStreams;
  private listener?: Listener;
  private backlog: ((listener: Listener) => void)[] = [];
  private waiting = new Map<number, (value?: unknown) => void>();
  private count = 0;
  private restartMs = 0;
  private restart?: NodeJS.Timeout;
  private stopping = false;

  /** `env` is Pi's as the user gave it, before anything was changed for the agent's shell. */
  constructor(
    private python: string,
    private env: NodeJS.ProcessEnv,
  ) {
    this.start();
  }

  /** Between two of Pi's sessions nobody listens, and what happens then is kept for the next listener. */
  listen(listener?: Listener): void {
    this.listener = listener;
    this.keepPiAlive(true);
    for (const event of this.backlog.splice(0)) this.emit(event);
  }

  tell(type: string, fields: Fields = {}, call?: number): void {
    // JSON may escape half of a surrogate pair, but such text has no UTF-8 form.
    const wellFormed = (_: string, value: unknown) => (typeof value === "string" ? value.toWellFormed() : value);
    this.process?.stdin.write(`${JSON.stringify({ type, call, ...fields }, wellFormed)}\n`);
  }

  /** Never rejects: it gives undefined if Python fails, dies or is stuck, so that Pi carries on. */
  ask(type: string, fields: Fields = {}): Promise<any> {
    if (!this.process) return Promise.resolve(undefined);
    const id = ++this.count;
    return new Promise((resolve) => {
      const process = this.process;
      const timer = setTimeout(() => process?.kill("SIGKILL"), ANSWER_MS);
      this.waiting.set(id, (answer) => {
        clearTimeout(timer);
        this.waiting.delete(id);
        resolve(answer);
      });
      this.tell(type, fields, id);
    });
  }

  /** A clean stop, which the end of its input alone is not: that is also how it learns that Pi has crashed. */
  async stop(): Promise<void> {
    this.stopping = true;
    clearTimeout(this.restart);
    await this.ask("quit");
    this.process?.stdin.end();
  }

  /** Pi also loads extensions for `pi --help`, and must then be free to exit with no word to us. */
  private keepPiAlive(keep: boolean): void {
    const handles = (this.process ? [this.process, ...this.process.stdio] : []) as (Socket | undefined)[];
    for (const handle of handles) handle?.[keep ? "ref" : "unref"]();
  }

  private emit(event: (listener: Listener) => void): void {
    if (!this.listener) this.backlog.push(event);
    else {
      try {
        event(this.listener);
      } catch (error) {
        console.error("teammates:", error); // a throw from here would end Pi
      }
    }
  }

  private start(): void {
    // -P keeps the agent's folder off the import path. Detached, so that Ctrl-Z cannot stop it while it holds a lock.
    const process = spawn(this.python, ["-P", "-m", "teammates.harnesses.pi"], { env: this.env, detached: true });
    const started = Date.now();
    let partial = "";
    let lastWords = "";
    this.process = process;
    this.keepPiAlive(this.listener !== undefined);
    process.stdin.on("error", () => {});
    process.on("error", (error) => (lastWords = error.message));
    process.stderr.setEncoding("utf8").on("data", (text) => (lastWords = (lastWords + text).slice(-2000)));
    process.stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = (partial + text).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) this.receive(line);
    });
    process.on("close", (code, signal) => {
      this.process = undefined;
      for (const answer of this.waiting.values()) answer();
      if (this.stopping) return;
      this.emit((listener) => listener.died(lastWords.trim().split("\n").pop() || String(signal ?? code)));
      if (Date.now() - started > RESTART_MS_MAX) this.restartMs = 0;
      const restart = () => {
        this.start();
        this.emit((listener) => listener.restarted());
      };
      if (this.restartMs) this.restart = setTimeout(restart, this.restartMs).unref();
      else restart(); // at once, so that a run under way finds its tools working
      this.restartMs = Math.min(this.restartMs * 3 + 100, RESTART_MS_MAX);
    });
  }

  private receive(line: string): void {
    let message: Fields;
    try {
      message = JSON.parse(line);
    } catch {
      return; // printed by something in the user's Python set-up
    }
    if (message?.type !== "result") this.emit((listener) => listener.effect(message.type, message));
    else {
      if (message.error) this.emit((listener) => listener.effect("notify", { text: message.error }));
      this.waiting.get(message.call)?.(message.value ?? undefined);
    }
  }
}
