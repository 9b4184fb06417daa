// Decides whether the tool calls of one step end the run, so that no model call is spent only on ending it.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ToolResult } from "../../../host/pipe_schema.d.ts";

/** Pi ends a run after a step only if the result of every call in it says `terminate`. */
export class Step {
  /** The ids of the model's calls, in the order in which Pi runs them. */
  private calls: string[] = [];
  /** Those whose results have said `terminate`. */
  private allowing = new Set<string>();
  private hasEnding = false;

  begin(message: AssistantMessage): void {
    this.calls = message.content.flatMap((part) => (part.type === "toolCall" ? [part.id] : []));
    this.allowing.clear();
    this.hasEnding = false;
  }

  /** What a call's result should give as `terminate`. One that does not mind leaves the decision to the last. */
  allowsEnd(call: string, sequel: ToolResult["sequel"]): boolean {
    this.hasEnding ||= sequel === "ends";
    const allows = sequel !== "goes_on" && (this.hasEnding || call !== this.calls.at(-1));
    if (allows) this.allowing.add(call);
    return allows;
  }

  /** Whether Pi will end the run after this step, unless its person has typed. */
  isLast(): boolean {
    return this.calls.every((call) => this.allowing.has(call));
  }
}
