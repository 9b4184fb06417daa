// Draws the live panel above the editor, and handles its keys.
// It is a widget, not a dialog, so the editor keeps the keyboard.

import type { ExtensionUIContext, Theme } from "@earendil-works/pi-coding-agent";
import {
  type Component,
  isKeyRelease,
  matchesKey,
  type TUI,
  truncateToWidth,
  visibleWidth,
} from "@earendil-works/pi-tui";
import type { PiCalls, Table } from "./schema.d.ts";

type PanelName = PiCalls["panel"]["fields"]["name"];

const CHORD_MS = 2000;
const REFRESH_MS = 1000;
const PANELS = [
  { key: "r", name: "roster" },
  { key: "m", name: "log" },
  { key: "t", name: "tasks" },
] as const;
const CHORD_HINT = " r roster · m guard's log · t tasks";

type Editor = Component & { getText?(): string; isShowingAutocomplete?(): boolean };

export class Panel implements Component {
  tui?: TUI & { getFocusedComponent?(): Editor | null };
  enabled = false;
  private name?: PanelName;
  private table?: Table;
  private top = 0;
  private ticker?: NodeJS.Timeout;
  /** Set between the two keys of a chord. `firstKey` is the key that Pi gets after all if no chord comes of it. */
  private chord?: { firstKey?: string; timer: NodeJS.Timeout };

  constructor(
    private ui: ExtensionUIContext,
    private fetch: (name: PanelName) => Promise<Table | undefined>,
  ) {
    ui.setWidget("team", (tui) => {
      this.tui = tui;
      return this;
    });
    ui.onTerminalInput((key) => (this.enabled && !isKeyRelease(key) && this.take(key) ? { consume: true } : undefined));
  }

  /** Open the named panel, or close the open one. */
  show(name?: PanelName): void {
    clearInterval(this.ticker);
    this.name = name;
    this.top = 0;
    if (name) this.ticker = setInterval(() => this.refresh(), REFRESH_MS);
    else this.table = undefined;
    this.refresh();
  }

  async refresh(): Promise<void> {
    const name = this.name;
    const table = name ? await this.fetch(name) : undefined;
    if (name === this.name) this.table = table;
    this.tui?.requestRender();
  }

  dispose(): void {
    clearInterval(this.ticker);
    clearTimeout(this.chord?.timer);
  }

  /** Act on a key, and say whether it was ours. In Pi's menus and dialogs none is. */
  private take(key: string): boolean {
    if (this.chord) {
      const followsCtrlT = this.chord.firstKey !== undefined;
      const picked = PANELS.find((panel) => matchesKey(key, panel.key))?.name;
      this.endChord(!picked);
      if (picked) {
        const closes = followsCtrlT && picked === this.name;
        this.show(closes ? undefined : picked);
        return true;
      }
      if (followsCtrlT) return false;
    }
    const editor = this.tui?.getFocusedComponent?.();
    if (!editor?.getText) return false;
    if (matchesKey(key, "ctrl+t")) this.startChord(key);
    else if (matchesKey(key, "alt+t")) this.showNext();
    else if (!this.name || editor.isShowingAutocomplete?.()) return false;
    else if (matchesKey(key, "escape")) this.show();
    else if (matchesKey(key, "shift+down")) this.top += this.height();
    else if (matchesKey(key, "shift+up")) this.top -= this.height();
    else return false;
    this.tui?.requestRender();
    return true;
  }

  /** Open the panel after the open one, or close the last. */
  private showNext(): void {
    const open = PANELS.findIndex((panel) => panel.name === this.name);
    this.show(PANELS.at(open + 1)?.name);
    if (this.name) this.startChord();
  }

  private startChord(firstKey?: string): void {
    this.chord = { firstKey, timer: setTimeout(() => this.endChord(true), CHORD_MS) };
  }

  private endChord(giveBack: boolean): void {
    clearTimeout(this.chord?.timer);
    if (giveBack && this.chord?.firstKey) this.tui?.getFocusedComponent?.()?.handleInput?.(this.chord.firstKey);
    this.chord = undefined;
    this.tui?.requestRender();
  }

  private height(): number {
    return Math.max(3, Math.floor((this.tui?.terminal.rows ?? 24) / 2) - 3);
  }

  render(width: number): string[] {
    const theme = this.ui.theme;
    const lines = this.table ? this.drawTable(this.table, theme, width) : [];
    if (this.chord) lines.push(theme.fg("accent", CHORD_HINT));
    return lines.map((line) => truncateToWidth(line, width, "…"));
  }

  private drawTable({ title, rows }: Table, theme: Theme, width: number): string[] {
    this.top = Math.max(0, Math.min(this.top, rows.length - this.height()));
    const shown = rows.slice(this.top, this.top + this.height());
    // A row's last cell takes the width that is left, so it has no say in its column's width.
    const widest = (column: number) =>
      Math.max(...shown.map((row) => visibleWidth(row.slice(0, -1)[column]?.[1] ?? "")));
    const fit = (text: string, column: number) =>
      `${truncateToWidth(text, Math.min(widest(column), Math.floor(width / 3)), "…", true)}  `;
    const lines = shown.map((row) =>
      row.map(([tone, text], column) => theme.fg(tone, column < row.length - 1 ? fit(text, column) : text)),
    );
    const range =
      shown.length < rows.length ? `${this.top + 1}-${this.top + shown.length} of ${rows.length}, shift+↑↓ · ` : "";
    const heading = `${theme.bold(theme.fg("accent", title))} ${theme.fg("dim", `· ${range}esc closes`)} `;
    const rule = (length: number) => theme.fg("border", "─".repeat(Math.max(0, length)));
    return [
      `${rule(2)} ${heading}${rule(width - visibleWidth(heading) - 3)}`,
      ...lines.map((cells) => ` ${cells.join("")}`),
    ];
  }

  invalidate(): void {}
}
