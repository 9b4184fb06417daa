// Offers the model the host's tools, and checks teammates' claims before Pi's own tools write a file.

import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { replaceControlCharacters, Text, TruncatedText } from "@earendil-works/pi-tui";
import type { Tool } from "../../../host/pipe_schema.d.ts";
import type { PiPipe } from "./pipe.ts";
import type { Step } from "./step.ts";

/** Make these the team's tools. Pi cannot drop a tool, so the `earlier` ones that are not among them are switched off. */
export function offerTools(pi: ExtensionAPI, pipe: PiPipe, step: Step, tools: Tool[], earlier: Tool[]): void {
  for (const { name, description, parameters } of tools) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters,
      executionMode: "sequential", // or a reply could overtake the edit that the model wrote before it
      async execute(id, args) {
        const { text, failed, sequel } = await pipe.callTool(name, args as Record<string, unknown>);
        const terminate = step.allowsEnd(id, sequel);
        return { content: [{ type: "text", text }], details: undefined, isError: failed, terminate };
      },
      ...renderers(name),
    });
  }
  const names = tools.map((tool) => tool.name);
  const gone = earlier.map((tool) => tool.name).filter((name) => !names.includes(name));
  pi.setActiveTools([...new Set([...pi.getActiveTools(), ...names])].filter((name) => !gone.includes(name)));
}

/** What is sent gets a card, so the call itself takes one line unless it failed or the person expands it. */
function renderers(name: string): Pick<ToolDefinition, "renderShell" | "renderCall" | "renderResult"> {
  return {
    renderShell: "self",
    renderCall: () => new Text("", 0, 0),
    renderResult(result, { expanded }, theme, { isError }) {
      const lines = result.content.flatMap((part) => (part.type === "text" ? part.text.split("\n") : []));
      const safeLines = lines.map(replaceControlCharacters);
      const tone = isError ? "error" : "dim";
      if (expanded || isError) return new Text(theme.fg(tone, `${name}: ${safeLines.join("\n")}`), 1, 0);
      return new TruncatedText(theme.fg(tone, `${name}: ${safeLines.join(" ")}`), 1, 0);
    },
  };
}

export function guardEdits(pi: ExtensionAPI, pipe: PiPipe, isJoined: () => boolean): void {
  /** By the id of the tool call whose result gets the warning. */
  const warnings = new Map<string, string>();
  pi.on("tool_call", async ({ toolName, toolCallId, input }, ctx) => {
    if (toolName !== "write" && toolName !== "edit") return;
    if (!isJoined()) return;
    // Read the path as Pi's own tools will.
    const typed = String(input.path);
    const path = typed.startsWith("file://") ? fileURLToPath(typed) : typed.replace(/^~(?=\/|$)/, homedir);
    const answer = await pipe.ask("check_edit", { path: resolve(ctx.cwd, path) });
    if (answer?.verdict === "warn") warnings.set(toolCallId, answer.text);
    if (answer?.verdict === "stop") return { block: true, reason: answer.text };
  });
  pi.on("tool_result", ({ toolCallId, content }) => {
    const text = warnings.get(toolCallId);
    warnings.delete(toolCallId);
    if (text) return { content: [...content, { type: "text", text }] };
  });
}
