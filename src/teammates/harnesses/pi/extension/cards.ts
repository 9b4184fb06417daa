// Draws cards in the transcript. The host has chosen the words and escaped them; this file colours, wraps and folds.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Component, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Card } from "./schema.d.ts";

const FOLDED_LINES = 8;

/** What changes after a card is made. */
export interface Live {
  /** The receipt of each message, by its id. */
  receipts: Map<string, string>;
  /** Without this a card shows the time of day, which needs no redrawing. */
  showsAges: boolean;
}

/** `unfoldKey` names the key that shows the rest of a long body. Without it, the whole body is shown. */
export function drawCards(cards: Card[], theme: Theme, live: Live, unfoldKey?: string): Component {
  let lines: string[] = [];
  let drawnFor = ""; // the width and the details with which `lines` were drawn
  return {
    render(width) {
      const wanted = [width, ...cards.map((card) => detailsOf(card, live))].join();
      if (wanted !== drawnFor) {
        drawnFor = wanted;
        // An empty line goes between each card and the next.
        lines = cards.flatMap((card) => ["", ...drawCard(card, theme, live, width, unfoldKey)]).slice(1);
      }
      return lines;
    },
    invalidate() {
      drawnFor = "";
    },
  };
}

function drawCard(card: Card, theme: Theme, live: Live, width: number, unfoldKey?: string): string[] {
  const wrap = (text?: string) => (text ? wrapTextWithAnsi(text, Math.max(width - 4, 2)) : []);
  const withBar = (bar: string, line: string) => truncateToWidth(` ${theme.fg(card.tone, bar)} ${line}`, width);

  let title = theme.bold(theme.fg(card.tone, card.title));
  if (card.id) title += theme.fg("muted", ` · ${detailsOf(card, live)}`);
  let body = wrap(card.body);
  if (card.folds && unfoldKey && body.length > FOLDED_LINES + 1) {
    const rest = theme.fg("dim", `… ${body.length - FOLDED_LINES} more lines (${unfoldKey})`);
    body = [...body.slice(0, FOLDED_LINES), rest];
  }
  const hint = wrap(card.hint).map((line) => theme.fg("dim", line));
  // Only a title has the thick bar, so that no body can pass for a card of its own.
  return [...wrap(title).map((line) => withBar("┃", line)), ...[...body, ...hint].map((line) => withBar("│", line))];
}

/** When the card's message was sent, its id and its receipt. */
function detailsOf(card: Card, live: Live): string {
  return [card.at && when(card.at, live), card.short_id ?? card.id, live.receipts.get(card.id ?? "")]
    .filter(Boolean)
    .join(" · ");
}

function when(at: number, live: Live): string {
  if (!live.showsAges) return new Date(at * 1000).toTimeString().slice(0, 5);
  const minutes = Math.floor((Date.now() / 1000 - at) / 60);
  if (minutes < 1) return "just now";
  return minutes < 120 ? `${minutes}m ago` : `${Math.floor(minutes / 60)}h ago`;
}
