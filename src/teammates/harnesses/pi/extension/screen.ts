// All that the person sees and types: cards, the badge, the panel and `/team`.

import type { ExtensionAPI, ExtensionContext, MessageRenderOptions, Theme } from "@earendil-works/pi-coding-agent";
import { type Card, drawCards, type Live } from "./cards.ts";
import type { Child, Fields } from "./child.ts";
import { Panel } from "./panel.ts";
import { type Details, MAIL } from "./runs.ts";

export const CARD = "team-card";
const SETTLE_MS = 60; // lets a burst of changes be drawn once, and after the mail has gone to the model

export class Screen {
  private ctx?: ExtensionContext;
  private panel?: Panel;
  private timer?: NodeJS.Timeout;

  constructor(
    private pi: ExtensionAPI,
    private child: () => Promise<Child>,
    readonly live: Live,
  ) {
    const draw = (cards: Card[], options: Omit<MessageRenderOptions, "outputPad">, theme: Theme) =>
      drawCards(cards, theme, live, options.expanded ? undefined : options.keyText("app.tools.expand"));
    pi.registerMessageRenderer<Details>(MAIL, (message, ...rest) => draw(message.details?.cards ?? [], ...rest));
    pi.registerEntryRenderer<Card>(CARD, (entry, ...rest) => entry.data && draw([entry.data], ...rest));
    for (const [name, start, description] of [
      ["team", "", "Work with your team; /team help lists how"],
      ["team-join", "join ", "Join a team: /team-join TEAM [NAME]"],
    ]) {
      pi.registerCommand(name, {
        description,
        handler: (line, ctx) => this.command(start + line, ctx),
        getArgumentCompletions: async (prefix) => {
          const items: Fields[] = (await (await child()).ask("complete", { prefix: start + prefix })) ?? [];
          const cut = items.map(({ value, label, description }) => ({
            value: value.slice(start.length),
            label,
            description,
          }));
          return cut.length ? cut : null;
        },
      });
    }
  }

  open(ctx: ExtensionContext): void {
    this.ctx = ctx;
    if (ctx.mode !== "tui") return;
    this.panel = new Panel(ctx.ui, async (name) => (await this.child()).ask("panel", { name }));
    this.live.ages = this.panel.tui?.mode === "fullscreen";
  }

  close(): void {
    clearTimeout(this.timer);
    this.panel?.dispose();
    this.ctx = undefined;
  }

  seated(seated: boolean): void {
    if (this.panel) this.panel.enabled = seated;
    if (seated) return this.stirred();
    this.panel?.show();
    this.ctx?.ui.setStatus("team", undefined);
  }

  warn(text: string): void {
    if (this.ctx?.hasUI) this.ctx.ui.notify(text, "warning");
    else console.error(`teammates: ${text}`);
  }

  stirred(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.refresh().catch((error) => this.warn(String(error))), SETTLE_MS);
  }

  private async refresh(): Promise<void> {
    const news = await (await this.child()).ask("room");
    if (!news || !this.ctx) return;
    for (const [id, receipt] of Object.entries<string>(news.receipts)) this.live.receipts.set(id, receipt);
    for (const card of news.cards) this.pi.appendEntry(CARD, card);
    this.ctx.ui.setStatus("team", news.badge);
    await this.panel?.refresh();
  }

  /** The only place that opens a dialog, so one appears only when the person has just asked for it. */
  private async command(line: string, ctx: ExtensionContext, chosen: Fields = {}): Promise<void> {
    const result = await (await this.child()).ask("command", { line, chosen });
    if (!result) return this.warn("That command got no answer. /team status shows where things stand.");
    const { card, pick, secret } = result;
    const label = pick && ctx.hasUI ? await ctx.ui.select(pick.title, pick.labels) : undefined;
    if (label) return this.command(line, ctx, { ...chosen, [pick.argument]: pick.values[pick.labels.indexOf(label)] });
    if ("panel" in result) this.panel?.show(result.panel ?? undefined);
    if (!ctx.hasUI) console.error(secret ?? card?.body ?? "");
    else if (secret) ctx.ui.notify(secret);
    else if (card) this.pi.appendEntry(CARD, card);
    this.stirred();
  }
}
