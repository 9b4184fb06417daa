// Cards in the transcript. Python has chosen the words and escaped them; this file colours, wraps and folds.

import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Component, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";

const FOLDED_LINES = 8;

export interface Card {
  tone: ThemeColor;
  title: string;
  body: string;
  hint?: string;
  folds?: boolean;
  /** For a message: its id, and when it was sent, in seconds. */
  id?: string;
  at?: number;
}

/** What changes after a card is made. Without `ages` a card shows the time of day, which needs no redrawing. */
export interface Live {
  receipts: Map<string, string>;
  ages: boolean;
}

function when(at: number, live: Live): string {
  if (!live.ages) return new Date(at * 1000).toTimeString().slice(0, 5);
  const minutes = Math.floor((Date.now() / 1000 - at) / 60);
  if (minutes < 1) return "just now";
  return minutes < 120 ? `${minutes}m ago` : `${Math.floor(minutes / 60)}h ago`;
}

/** `unfold` names the key that shows the rest; without it the whole body is shown. */
export function drawCards(cards: Card[], theme: Theme, live: Live, unfold?: string): Component {
  const facts = (card: Card) =>
    [card.at && when(card.at, live), card.id, live.receipts.get(card.id ?? "")].filter(Boolean).join(" · ");

  function draw(card: Card, width: number): string[] {
    const wrap = (text?: string) => (text ? wrapTextWithAnsi(text, Math.max(width - 4, 2)) : []);
    const head = theme.bold(theme.fg(card.tone, card.title)) + (card.id ? theme.fg("muted", ` · ${facts(card)}`) : "");
    let body = wrap(card.body);
    if (card.folds && unfold && body.length > FOLDED_LINES + 1) {
      body = [
        ...body.slice(0, FOLDED_LINES),
        theme.fg("dim", `… ${body.length - FOLDED_LINES} more lines (${unfold})`),
      ];
    }
    const hint = wrap(card.hint).map((line) => theme.fg("dim", line));
    // Only a title has the thick bar, so that no body can pass for a card of its own.
    const lines = [...wrap(head).map((line) => `┃ ${line}`), ...[...body, ...hint].map((line) => `│ ${line}`)];
    return lines.map((line) => truncateToWidth(` ${theme.fg(card.tone, line[0])}${line.slice(1)}`, width));
  }

  let drawn = { key: "", lines: [] as string[] };
  return {
    render(width) {
      const key = [width, ...cards.map(facts)].join();
      if (key !== drawn.key) drawn = { key, lines: cards.flatMap((card) => ["", ...draw(card, width)]).slice(1) };
      return drawn.lines;
    },
    invalidate() {
      drawn.key = "";
    },
  };
}
