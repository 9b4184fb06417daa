// Written by scripts/pipe-schema from src/teammates/harnesses/pi/schema.py. Change that file, not this one.

import type { Calls, HostPush } from "../../../host/pipe_schema.d.ts";

/**
 * A card, with all of its text escaped. A long `body` is cut short if the card `folds`. The card of a message has
 * its `id`, the `short_id` that is shown, and the time `at` which it was sent, in seconds.
 */
export interface Card {
  tone: "text" | "muted" | "dim" | "accent" | "success" | "warning" | "error";
  title: string;
  body: string;
  folds: boolean;
  hint?: string;
  id?: string;
  short_id?: string;
  at?: number;
}

/**
 * Mail as Pi gets it from `inject` and `step`. If Pi has a screen, there is a card for each message.
 */
export interface PiMail {
  number: number;
  ids: string[];
  text: string;
  files: string[];
  cards?: Card[];
}

/**
 * The `badge` for the status line, new `cards`, and the present receipts of earlier cards, by message id.
 */
export interface ScreenUpdate {
  badge: string;
  cards: Card[];
  receipts: Record<string, string>;
}

/**
 * The contents of a panel. Each cell of a row is a tone and a text.
 */
export interface Table {
  title: string;
  rows: ["text" | "muted" | "dim" | "accent" | "success" | "warning" | "error", string][][];
}

/**
 * A menu of `labels`. Run the command again, with the matching one of `values` chosen for `argument`.
 */
export interface Choice {
  title: string;
  labels: string[];
  values: string[];
  argument: string;
}

/**
 * A `card` for the transcript, a choice to `pick` from first, a `secret` to show and not keep, or a `panel` to
 * open. A null `panel` closes the open one.
 */
export interface CommandResult {
  card?: Card;
  pick?: Choice;
  secret?: string;
  panel?: "roster" | "log" | "tasks" | null;
}

/**
 * One item of the completion menu. `value` replaces all that was typed after `/team`.
 */
export interface Completion {
  value: string;
  label: string;
  description: string;
}

/**
 * The screen is out of date. This is not sent again until Pi has called `refresh`.
 */
export interface Stale {
  type: "stale";
}

export interface PiCalls extends Calls {
  /**
   * Tell a new host where Pi is, before `join`. `attended` says that it reads a person's keys. `shown` holds the ids
   * of the messages that already have a card in the transcript.
   */
  open: {
    fields: {
      folder: string;
      has_screen: boolean;
      attended: boolean;
      shown: string[];
    };
    result: null;
  };
  /**
   * Pi has moved to another session or branch, whose model has read the messages that are `known`.
   */
  switch: {
    fields: {
      session: string;
      folder: string;
      known: string[];
      shown: string[];
    };
    result: null;
  };
  /**
   * Ask what has changed on the screen. The result is null outside a team.
   */
  refresh: {
    fields: Record<string, never>;
    result: ScreenUpdate | null;
  };
  /**
   * Ask for the contents of a panel. The result is null outside a team.
   */
  panel: {
    fields: {
      name: "roster" | "log" | "tasks";
    };
    result: Table | null;
  };
  /**
   * Run what the person typed after `/team`, with the arguments that they have `chosen` from menus. `from_start`
   * says that nobody typed it, as Pi was started with it.
   */
  command: {
    fields: {
      line: string;
      chosen: Record<string, string>;
      from_start?: boolean;
    };
    result: CommandResult;
  };
  /**
   * Ask how what the person has typed after `/team` could go on.
   */
  complete: {
    fields: {
      prefix: string;
    };
    result: Completion[];
  };
}

export type PiPush = HostPush | Stale;
