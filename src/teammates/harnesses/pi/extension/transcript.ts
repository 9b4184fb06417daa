// What the extension keeps in Pi's transcript, and how it reads that back when a session is resumed or switched.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { MemberName } from "../../../host/pipe_schema.d.ts";
import type { Card } from "./schema.d.ts";

/** The type of a message that holds mail for the model. */
export const MAIL = "team";
/** The type of an entry that holds a card for the person alone. */
export const CARD = "team-card";
/** The type of an entry that says which member's seat the session has. It is empty once the session has none. */
export const SEAT = "team-seat";

/** What a message of type `MAIL` has besides its text. `key` tells it apart in a request to the model. */
export interface MailDetails {
  key: string;
  ids: string[];
  cards: Card[];
}

export interface Transcript {
  member: MemberName | null;
  /** The ids of the messages that the model has read. */
  known: string[];
  /** The ids of the messages that have a card. */
  shown: string[];
}

export function readTranscript(ctx: ExtensionContext): Transcript {
  const transcript: Transcript = { member: null, known: [], shown: [] };
  for (const entry of ctx.sessionManager.getBranch()) {
    if (entry.type === "custom_message" && entry.customType === MAIL) {
      const { ids } = entry.details as MailDetails;
      transcript.known.push(...ids);
      transcript.shown.push(...ids);
    } else if (entry.type === "custom" && entry.customType === SEAT) {
      const { team, name } = entry.data as Partial<MemberName>;
      transcript.member = team && name ? { team, name } : null;
    } else if (entry.type === "custom" && entry.customType === CARD) {
      const { id } = entry.data as Card;
      if (id) transcript.shown.push(id);
    }
  }
  return transcript;
}
