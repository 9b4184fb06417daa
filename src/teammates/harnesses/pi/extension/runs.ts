// Mail into the model's context, and facts about its runs back to Python.

import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Card } from "./cards.ts";
import type { Child } from "./child.ts";

export const MAIL = "team";
const RETRY_MS = 200;

export interface Mail {
  ids: string[];
  text: string;
  cards: Card[];
}

export interface Details {
  key: string;
  ids: string[];
  cards: Card[];
}

function wordsOf(message: AssistantMessage): string {
  return message.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

function failureOf(message: AssistantMessage) {
  return {
    text: message.errorMessage ?? "",
    failure: isContextOverflow(message) ? "overflow" : null,
    retryable: isRetryableAssistantError(message),
  };
}

export class Runs {
  /** Who started the run under way. */
  by?: "human" | "team" | "extension";
  /** Sent by Python when Pi turned out not to be idle. */
  private held: Mail[] = [];
  /** The keys of what Pi was given, and has not yet put into a model request. */
  private unproven = new Set<string>();
  /** The model's latest message in this run. */
  private last?: AssistantMessage;
  private spent = { tokens: 0, cost: 0 };
  private fromExtension = false;
  private halted = false;
  private stopping = false;
  private dialog?: string;
  private forgetful = false;
  private closed = false;

  /** `prepare` is awaited before each run, and gives the team's part of the system prompt if Pi is on a team. */
  constructor(
    private pi: ExtensionAPI,
    private child: () => Child,
    private prepare: () => Promise<string | undefined>,
    private joined: () => boolean,
  ) {
    pi.on("input", (event) => {
      this.fromExtension = event.source === "extension";
      if (event.streamingBehavior && !this.fromExtension) this.start("human");
    });
    pi.on("before_agent_start", async (event) => {
      const ours = event.messageType === "custom" && event.message.customType === MAIL;
      this.by = ours ? "team" : event.messageType === "user" && !this.fromExtension ? "human" : "extension";
      const brief = await this.prepare();
      this.start(this.by); // outside a team too, since only a human's run may join one
      if (!brief) return;
      event.systemPromptOptions.sections.team = brief;
      // Mail that starts a run brings its notes and news along, unless a compaction has come between.
      const message = ours && !this.forgetful ? undefined : await this.pull(!ours);
      return message && { message };
    });
    pi.on("turn_end", async (event, ctx) => {
      // With no tool results the run is about to end, and what waits can start a run of its own.
      if (!this.joined() || event.outcome !== "completed" || !event.toolResults.length || ctx.signal?.aborted) return;
      const message = await this.pull(false);
      return message && { entries: [...event.entries, { type: "custom_message", ...message }], continue: true };
    });
    pi.on("context", (event) => {
      for (const message of event.messages) {
        const details = message.role === "custom" ? (message.details as Details | undefined) : undefined;
        if (details && this.unproven.delete(details.key)) this.child().tell("seen", { ids: details.ids });
      }
    });
    pi.on("message_end", ({ message }) => {
      if (message.role !== "assistant") return;
      this.last = message;
      this.spent.tokens += message.usage.totalTokens;
      this.spent.cost += message.usage.cost.total;
    });
    pi.on("agent_settled", (event) => this.end(event.aborted));
    pi.on("ui_prompt_start", (event) =>
      this.block(`waits for its human: ${event.title?.split("\n")[0] ?? "a dialog"}`),
    );
    pi.on("ui_prompt_end", () => this.block(undefined));
  }

  receive(mail: Mail, ctx: ExtensionContext): void {
    this.held.push(mail);
    this.wake(ctx);
  }

  /** Start a run with what is held, if Pi is free. */
  private wake(ctx: ExtensionContext): void {
    if (!this.held.length || this.closed || this.by) return;
    // Pi has no event for the end of all that can keep it busy outside a run, such as a compaction.
    if (!ctx.isIdle() || this.dialog) return void setTimeout(() => this.wake(ctx), RETRY_MS);
    this.by = "team";
    this.pi.sendMessage(this.message(this.held.splice(0)), { triggerTurn: true });
  }

  /** The request that the run serves was called off. If the person has typed since, the run is theirs and goes on. */
  stop(ctx: ExtensionContext): void {
    this.stopping = this.by === "team";
    if (this.stopping) ctx.abort();
    else this.giveBack();
  }

  /** Tell a loop that has just taken the seat how things stand. What an earlier one handed over will come again. */
  report(): void {
    this.held = [];
    if (this.by) this.start(this.by);
    else if (this.halted) this.child().tell("run_ended", { outcome: "aborted" });
    if (this.dialog) this.block(this.dialog);
  }

  /** Let mail that has not started its run be queued again. */
  giveBack(): void {
    if (!this.by && this.held.length) this.end(false);
  }

  compacted(): void {
    this.forgetful = true;
  }

  /** This session is over, and no mail may come until the next one is ready. */
  async close(): Promise<void> {
    this.closed = true;
    await this.child().ask("ready", { ready: false });
    if (this.dialog) this.block(undefined);
    this.giveBack();
  }

  private start(by: typeof this.by): void {
    this.by = by;
    this.halted &&= by !== "human";
    this.child().tell("run_started", { by_human: by === "human" });
  }

  private end(aborted: boolean): void {
    const last = this.last;
    this.reportUsage();
    if (last?.stopReason === "error" && !aborted) this.child().tell("run_failed", failureOf(last));
    else this.child().tell("run_ended", { outcome: aborted ? "aborted" : "ok", text: last ? wordsOf(last) : "" });
    this.halted = aborted && !this.stopping && this.joined();
    this.by = undefined;
    this.stopping = false;
    this.held = [];
    this.unproven.clear();
    this.last = undefined;
  }

  private block(why?: string): void {
    this.dialog = why;
    this.child().tell("blocked", { why: why ?? null });
  }

  private reportUsage(): void {
    if (this.spent.tokens) this.child().tell("usage", this.spent);
    this.spent = { tokens: 0, cost: 0 };
  }

  private async pull(newRun: boolean) {
    this.reportUsage();
    this.forgetful = false;
    const pulled: Mail[] = (await this.child().ask("step", { new_run: newRun })) ?? [];
    const mail = [...this.held.splice(0), ...pulled];
    return mail.length ? this.message(mail) : undefined;
  }

  private message(mail: Mail[]) {
    const details: Details = {
      key: crypto.randomUUID(),
      ids: mail.flatMap((each) => each.ids),
      cards: mail.flatMap((each) => each.cards),
    };
    this.unproven.add(details.key);
    const content = mail.map((each) => each.text).join("\n\n");
    return { customType: MAIL, content, display: details.cards.length > 0, details };
  }
}
