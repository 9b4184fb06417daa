// A plugin's end of the pipe to the resident Python process, which is started again whenever it dies.
// It uses nothing of Node, which Claude Code does not offer to a mod.

const ANSWER_MS = 25_000; // Python may wait 10 s for the store's lock, and as long again for an earlier call
const RESTART_MS_MAX = 60_000;

// JSON may escape half of a surrogate pair, but such text has no UTF-8 form.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

export class Relay {
  /**
   * The host supplies `open()`, which gives `{write, read}`, and `after(ms, action)`. It is told when a process has
   * `started`, and gets Python's `inject`, `stop`, `seat` and `notify`. It may set a shorter `answerMs`.
   */
  constructor(host) {
    this.host = host;
    this.waiting = new Map();
    this.calls = 0;
    this.restartMs = 0;
    this.received = 0; // the number of the last mail that has reached the harness
    this.unproven = []; // the ids in mail that joins the next model call
  }

  async start() {
    try {
      this.pipe = await this.host.open();
    } catch (error) {
      if (!this.restartMs) this.host.notify({ text: `teammates could not start, and will try again: ${error}` });
      return this.startLater(0);
    }
    this.received = 0;
    this.listen();
    await this.host.started();
  }

  async listen() {
    const since = Date.now();
    for (let partial = "", text; (text = await this.pipe.read().catch(() => {})) !== undefined; ) {
      const lines = (partial + text).split("\n");
      partial = lines.pop();
      for (const line of lines) this.receive(line).catch((error) => this.host.notify({ text: `teammates: ${error}` }));
    }
    this.pipe = undefined;
    for (const answer of this.waiting.values()) answer();
    this.startLater(Date.now() - since);
  }

  /** The sooner the last process ended, the longer the next one waits. */
  startLater(livedMs) {
    if (this.quitting) return;
    this.restartMs = livedMs > RESTART_MS_MAX ? 0 : Math.min(this.restartMs * 3 + 100, RESTART_MS_MAX);
    this.host.after(this.restartMs, () => this.start().catch(() => {}));
  }

  join(session) {
    return this.ask("join", { session }, RESTART_MS_MAX);
  }

  async receive(line) {
    if (!line.startsWith("{")) return; // printed by something in the user's Python set-up
    const message = JSON.parse(line);
    if (message.type !== "result") return this.host[message.type](message);
    this.received = Math.max(this.received, message.value?.number ?? 0); // even if its caller has given up
    this.waiting.get(message.call)?.(message.value);
    if (message.error) await this.host.notify({ text: message.error });
  }

  tell(type, fields = {}) {
    this.pipe?.write(`${JSON.stringify({ type, ...fields }, wellFormed)}\n`);
  }

  /** Never rejects: it gives undefined if Python is dead or stuck, so that the agent carries on. */
  ask(type, fields = {}, ms = this.host.answerMs ?? ANSWER_MS) {
    if (!this.pipe) return Promise.resolve();
    const call = ++this.calls;
    return new Promise((resolve) => {
      this.waiting.set(call, resolve);
      this.host.after(ms, resolve);
      this.tell(type, { call, ...fields });
    }).finally(() => this.waiting.delete(call));
  }

  async callTool(name, args, isSubagent) {
    if (isSubagent) return { failed: true, text: "Only the main agent is on the team. Report to it instead." };
    const lost = { failed: true, text: "The team's process did not answer. Check with team_info before trying again." };
    return (await this.ask("tool", { name, arguments: args }, RESTART_MS_MAX)) ?? lost;
  }

  /** The mail for a model call that is about to be made, if there is any. */
  async step(byHuman) {
    const mail = await this.ask("step", { by_human: byHuman });
    if (mail) this.handed(mail);
    return mail;
  }

  handed({ number, ids }) {
    this.received = Math.max(this.received, number);
    this.unproven.push(...ids);
  }

  /** A model call is being made, with all that was handed over. */
  calling() {
    if (this.unproven.length) this.tell("seen", { ids: this.unproven.splice(0) });
  }

  /** With `background`, the harness still runs a job whose end will wake the model. */
  ended(outcome, text = "", background = false) {
    this.unproven = [];
    this.tell("run_ended", { outcome, text, background, received: this.received });
  }

  /** Besides its `text`, an error has what the harness knows of these: `failure`, `status` and `retryable`. */
  failed(error) {
    this.unproven = [];
    this.tell("run_failed", { ...error, received: this.received });
  }

  /** A clean stop. The end of the pipe alone tells Python that the harness has crashed. */
  async quit() {
    this.quitting = true;
    await this.ask("quit", {}, 1000);
  }
}
