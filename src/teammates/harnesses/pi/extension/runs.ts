// Puts mail into the model's context, and reports the facts of its runs to the host.

import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { BeforeAgentStartEvent, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { AT_DIALOG, toolCall } from "../../../host/pipe.js";
import type { Calls, ToolCall } from "../../../host/pipe_schema.d.ts";
import type { PiPipe } from "./pipe.ts";
import type { PiMail } from "./schema.d.ts";
import { Step } from "./step.ts";
import { MAIL, type MailDetails } from "./transcript.ts";

const RETRY_MS = 200;
const END_SIGNALS = ["SIGTERM", "SIGHUP"] as const;

type Starter = "human" | "team" | "extension";
type Dialog = { title: string; tool?: ToolCall };

function wordsOf(message: AssistantMessage): string {
  return message.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

function failureOf(message: AssistantMessage): Calls["run_failed"]["fields"] {
  return {
    text: message.errorMessage ?? "",
    failure: isContextOverflow(message) ? "overflow" : null,
    retryable: isRetryableAssistantError(message),
  };
}

/** Another extension, before ours or after it, may give the whole system prompt, and Pi then drops every section. */
function addBrief(options: BeforeAgentStartEvent["systemPromptOptions"], brief: string): void {
  options.sections.team = brief;
  let whole = options.forceSystemPrompt;
  Object.defineProperty(options, "forceSystemPrompt", {
    enumerable: true,
    get: () => (whole === undefined || whole.includes(brief) ? whole : `${whole}\n\n${brief}`),
    set: (text) => {
      whole = text;
    },
  });
}

export class Runs {
  readonly latestStep = new Step();
  /** Who started the run under way, if there is one. */
  private startedBy?: Starter;
  /** Mail that the host sent when Pi turned out not to be idle. */
  private waiting: PiMail[] = [];
  /** The keys of the mail that Pi was given, and has not yet put into a model request. */
  private unseen = new Set<string>();
  /** The model's latest message in this run. */
  private lastMessage?: AssistantMessage;
  /** What has been spent since usage was last reported. */
  private spent = { tokens: 0, cost: 0 };
  /** The latest input came from another extension, and not from the person. */
  private fromExtension = false;
  /** The person stopped the last run, and has not typed since. */
  private halted = false;
  /** The run is being aborted because its request was called off. */
  private stopping = false;
  /** The tool calls under way, by their ids. */
  private calls = new Map<string, ToolCall>();
  /** What the open dialog asks, if there is one. */
  private dialog?: Dialog;
  /** There has been a compaction since the host was last asked for mail. */
  private justCompacted = false;
  /** Tools have run, so another model call will follow. */
  private isBetweenSteps = false;
  private closed = false;
  /** Why the model could not answer mail. */
  private obstacle?: string;
  /** A headless Pi has been told to end. It then aborts its run, which is no failure of the model's. */
  private isEnding = false;

  /** `prepare` is awaited before each run, and gives the team's part of the system prompt if Pi is on a team. */
  constructor(
    private pi: ExtensionAPI,
    private pipe: PiPipe,
    private prepare: () => Promise<string | undefined>,
    private isJoined: () => boolean,
    private isHeadless: boolean,
  ) {
    pi.on("input", (event) => {
      this.fromExtension = event.source === "extension";
      if (event.streamingBehavior && !this.fromExtension) this.start("human");
    });
    pi.on("before_agent_start", async (event) => {
      const isMail = event.messageType === "custom" && event.message.customType === MAIL;
      if (isMail) this.startedBy = "team";
      else if (event.messageType === "user" && !this.fromExtension) this.startedBy = "human";
      else this.startedBy = "extension";
      const brief = await this.prepare();
      this.start(this.startedBy); // outside a team too, since only a human's run may join one
      if (!brief) return;
      addBrief(event.systemPromptOptions, brief);
      // Mail that starts a run brings its notes and news along, unless a compaction has come between.
      if (isMail && !this.justCompacted) return;
      const message = await this.step({ newRun: !isMail });
      return message && { message };
    });
    pi.on("turn_end", async (event, ctx) => {
      this.isBetweenSteps = event.outcome === "completed" && event.toolResults.length > 0 && !this.latestStep.isLast();
      // Otherwise the run is about to end, and what waits can start a run of its own.
      if (!this.isJoined() || !this.isBetweenSteps || ctx.signal?.aborted) return;
      const message = await this.step({ newRun: false });
      return message && { entries: [...event.entries, { type: "custom_message", ...message }], continue: true };
    });
    pi.on("agent_end", () => {
      this.isBetweenSteps = false;
    });
    pi.on("context", (event) => {
      for (const message of event.messages) {
        const details = message.role === "custom" ? (message.details as MailDetails | undefined) : undefined;
        if (details && this.unseen.delete(details.key)) this.pipe.tell("seen", { ids: details.ids });
      }
    });
    pi.on("message_end", ({ message }) => {
      if (message.role !== "assistant") return;
      this.lastMessage = message;
      this.latestStep.begin(message);
      const text = wordsOf(message);
      if (text) this.pipe.tell("said", { text });
      this.spent.tokens += message.usage.totalTokens;
      this.spent.cost += message.usage.cost.total;
    });
    pi.on("tool_execution_start", ({ toolCallId: id, toolName, args }) => {
      const tool = toolCall(toolName, args);
      this.calls.set(id, tool);
      this.pipe.tell("tool_started", { id, tool });
    });
    pi.on("tool_execution_end", ({ toolCallId: id }) => {
      this.calls.delete(id);
      this.pipe.tell("tool_ended", { id });
    });
    pi.on("agent_settled", (event) => (this.isEnding ? this.reportUsage() : this.end(event.aborted)));
    if (isHeadless) for (const signal of END_SIGNALS) process.prependOnceListener(signal, this.noteEnding);
    // Pi gives only a dialog's title. An extension that guards a tool asks just after the start of its call.
    pi.on("ui_prompt_start", ({ title }) =>
      this.block({ title: title ?? "a dialog", tool: [...this.calls.values()].at(-1) }),
    );
    pi.on("ui_prompt_end", () => this.block(undefined));
  }

  private noteEnding = (): void => {
    this.isEnding = true;
  };

  isRunning(): boolean {
    return this.startedBy !== undefined;
  }

  receive(mail: PiMail, ctx: ExtensionContext): void {
    this.waiting.push(mail);
    this.wake(ctx);
  }

  /** Start a run with the mail that waits, if Pi is free. */
  private wake(ctx: ExtensionContext): void {
    if (!this.waiting.length || this.closed || this.startedBy) return;
    // Pi has no event for the end of all that can keep it busy outside a run, such as a compaction.
    if (!ctx.isIdle() || this.dialog) {
      setTimeout(() => this.wake(ctx), RETRY_MS);
      return;
    }
    this.startedBy = "team";
    this.pi.sendMessage(this.message(this.waiting.splice(0)), { triggerTurn: true });
  }

  /** The request that the run serves was called off. If the person has typed since, the run is theirs and goes on. */
  stop(ctx: ExtensionContext): void {
    this.stopping = this.startedBy === "team";
    if (this.stopping) ctx.abort();
    else this.giveBack();
    // A dialog outlasts the abort, and holds the run open. The process that drives a headless Pi can close it.
    if (this.stopping && this.isHeadless) ctx.ui.setStatus("team-stopped", "The run has been stopped.");
  }

  /** Tell a host that has just taken the seat how things stand. What an earlier one handed over will come again. */
  report(): void {
    this.waiting = [];
    if (this.startedBy) this.start(this.startedBy);
    else if (this.halted) this.pipe.tell("run_ended", { outcome: "aborted" });
    if (this.dialog) this.block(this.dialog);
  }

  /** Report why no mail may come, or that the reason is gone. */
  setObstacle(obstacle?: string): void {
    if (this.closed && obstacle) return;
    const isNews = obstacle !== undefined || this.obstacle !== undefined;
    this.obstacle = obstacle;
    if (isNews && !this.dialog) this.pipe.tell("blocked", { why: obstacle ?? null });
  }

  /** Let mail that has not started its run be queued again. */
  giveBack(): void {
    if (!this.startedBy && this.waiting.length) this.end(false);
  }

  /** If the run goes on, its next model call has only the summary, and no event will come first to add mail to it. */
  async compacted(willRetry: boolean): Promise<void> {
    this.justCompacted = true;
    if (!this.isJoined() || !(willRetry || this.isBetweenSteps)) return;
    const message = await this.step({ newRun: false });
    if (message) this.pi.sendMessage(message, { deliverAs: "steer" });
  }

  /** This session is over, and no mail may come until the next one is ready. */
  async close(): Promise<void> {
    this.closed = true;
    for (const signal of END_SIGNALS) process.off(signal, this.noteEnding);
    await this.pipe.ask("ready", { ready: false });
    if (this.dialog) this.block(undefined);
    this.setObstacle(undefined); // the next session finds its own
    this.giveBack();
  }

  private start(starter: Starter | undefined): void {
    this.startedBy = starter;
    if (starter === "human") this.halted = false;
    this.pipe.tell("run_started", { by_human: starter === "human" });
  }

  private end(aborted: boolean): void {
    const last = this.lastMessage;
    this.reportUsage();
    if (last?.stopReason === "error" && !aborted) this.pipe.tell("run_failed", failureOf(last));
    else this.pipe.tell("run_ended", { outcome: aborted ? "aborted" : "ok", text: last ? wordsOf(last) : "" });
    this.halted = aborted && !this.stopping && this.isJoined();
    this.startedBy = undefined;
    this.stopping = false;
    this.waiting = [];
    this.unseen.clear();
    this.calls.clear();
    this.lastMessage = undefined;
  }

  private block(dialog?: Dialog): void {
    this.dialog = dialog;
    if (!this.isHeadless) this.pipe.tell("blocked", { why: dialog ? AT_DIALOG : (this.obstacle ?? null), ...dialog });
  }

  private reportUsage(): void {
    if (this.spent.tokens) this.pipe.tell("usage", this.spent);
    this.spent = { tokens: 0, cost: 0 };
  }

  /** Gives the message that should join the next model call, if there is any mail for it. */
  private async step({ newRun }: { newRun: boolean }) {
    this.reportUsage();
    this.justCompacted = false;
    const fresh = await this.pipe.ask("step", { new_run: newRun });
    const mail = this.waiting.splice(0);
    if (fresh) mail.push(fresh);
    return mail.length ? this.message(mail) : undefined;
  }

  private message(mail: PiMail[]) {
    const details: MailDetails = {
      key: crypto.randomUUID(),
      ids: mail.flatMap((each) => each.ids),
      cards: mail.flatMap((each) => each.cards ?? []),
    };
    this.unseen.add(details.key);
    const content = mail.map((each) => each.text).join("\n\n");
    return { customType: MAIL, content, display: details.cards.length > 0, details };
  }
}
