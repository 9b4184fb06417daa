// Handles all that the person sees and types: cards, the badge, the panel and `/team`.

import type { ExtensionAPI, ExtensionContext, MessageRenderOptions, Theme } from "@earendil-works/pi-coding-agent";
import { drawCards, type Live } from "./cards.ts";
import { Panel } from "./panel.ts";
import type { PiPipe } from "./pipe.ts";
import type { Card } from "./schema.d.ts";
import { CARD, MAIL, type MailDetails } from "./transcript.ts";

const REFRESH_DELAY_MS = 60; // lets a burst of changes be drawn once, and after the mail has gone to the model

/** Pi runs a command among its arguments as if it had been typed, and those may come from a file. */
function wasStartedWith(line: string): boolean {
  return process.argv.some((word) => word.trimStart().startsWith("/team") && word.includes(line.trim()));
}

export class Screen {
  private ctx?: ExtensionContext;
  private panel?: Panel;
  private timer?: NodeJS.Timeout;

  /** `pipe` resolves once the host knows of the session. */
  constructor(
    private pi: ExtensionAPI,
    private pipe: () => Promise<PiPipe>,
    readonly live: Live,
  ) {
    const draw = (cards: Card[], options: Omit<MessageRenderOptions, "outputPad">, theme: Theme) =>
      drawCards(cards, theme, live, options.expanded ? undefined : options.keyText("app.tools.expand"));
    pi.registerMessageRenderer<MailDetails>(MAIL, (message, ...rest) => draw(message.details?.cards ?? [], ...rest));
    pi.registerEntryRenderer<Card>(CARD, (entry, ...rest) => entry.data && draw([entry.data], ...rest));
    this.registerCommand("team", "", "Work with your team; /team help lists how");
    this.registerCommand("team-join", "join ", "Join a team: /team-join TEAM [NAME]");
  }

  /** Make `/NAME` mean `/team` followed by `start`. */
  private registerCommand(name: string, start: string, description: string): void {
    this.pi.registerCommand(name, {
      description,
      handler: (line, ctx) => this.command(start + line, ctx),
      getArgumentCompletions: async (prefix) => {
        const pipe = await this.pipe();
        const items = await pipe.ask("complete", { prefix: start + prefix });
        if (!items?.length) return null;
        return items.map((item) => ({ ...item, value: item.value.slice(start.length) }));
      },
    });
  }

  open(ctx: ExtensionContext): void {
    this.ctx = ctx;
    if (ctx.mode !== "tui") return;
    this.panel = new Panel(ctx.ui, async (name) => (await this.pipe()).ask("panel", { name }));
    this.live.showsAges = this.panel.tui?.mode === "fullscreen";
  }

  close(): void {
    clearTimeout(this.timer);
    this.panel?.dispose();
    this.ctx = undefined;
  }

  setJoined(isJoined: boolean): void {
    if (this.panel) this.panel.enabled = isJoined;
    if (isJoined) {
      this.refreshSoon();
    } else {
      this.panel?.show();
      this.ctx?.ui.setStatus("team", undefined);
    }
  }

  warn(text: string): void {
    if (this.ctx?.hasUI) this.ctx.ui.notify(text, "warning");
    else console.error(`teammates: ${text}`);
  }

  refreshSoon(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.refresh().catch((error) => this.warn(String(error))), REFRESH_DELAY_MS);
  }

  private async refresh(): Promise<void> {
    const pipe = await this.pipe();
    const update = await pipe.ask("refresh", {});
    if (!update || !this.ctx) return;
    for (const [id, receipt] of Object.entries(update.receipts)) this.live.receipts.set(id, receipt);
    for (const card of update.cards) this.pi.appendEntry(CARD, card);
    this.ctx.ui.setStatus("team", update.badge);
    await this.panel?.refresh();
  }

  /** The only place that opens a dialog, so one appears only when the person has just asked for it. */
  private async command(line: string, ctx: ExtensionContext, chosen: Record<string, string> = {}): Promise<void> {
    const pipe = await this.pipe();
    const result = await pipe.ask("command", { line, chosen, from_start: wasStartedWith(line) });
    if (!result) return this.warn("That command got no answer. /team status shows where things stand.");
    const { card, pick, secret } = result;
    if (pick && ctx.hasUI) {
      const label = await ctx.ui.select(pick.title, pick.labels);
      if (label) {
        const value = pick.values[pick.labels.indexOf(label)];
        return this.command(line, ctx, { ...chosen, [pick.argument]: value });
      }
    }
    if ("panel" in result) this.panel?.show(result.panel ?? undefined);
    if (!ctx.hasUI) console.error(secret ?? card?.body ?? "");
    else if (secret) ctx.ui.notify(secret);
    else if (card) this.pi.appendEntry(CARD, card);
    this.refreshSoon();
  }
}
