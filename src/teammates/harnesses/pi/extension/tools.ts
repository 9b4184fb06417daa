// The model's tools, as Python defines them, and the check of teammates' claims before Pi's own tools write a file.

import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { replaceControlCharacters, Text, TruncatedText } from "@earendil-works/pi-tui";
import type { Child, Fields } from "./child.ts";

const NO_ANSWER =
  "The team's process failed, so this may or may not be done. Check with team_info before you repeat it.";

/** Make these the team's tools. Pi cannot drop a tool, so those of an earlier seat are switched off. */
export function offerTools(pi: ExtensionAPI, child: Child, tools: Fields[], earlier: Fields[]): void {
  for (const { name, description, parameters } of tools) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters,
      async execute(_, args) {
        const { text, failed } = (await child.ask("tool", { name, arguments: args })) ?? {
          text: NO_ANSWER,
          failed: true,
        };
        return { content: [{ type: "text", text }], details: undefined, isError: failed };
      },
      ...rows(name),
    });
  }
  const names = tools.map((tool) => tool.name);
  const gone = earlier.map((tool) => tool.name).filter((name) => !names.includes(name));
  pi.setActiveTools([...new Set([...pi.getActiveTools(), ...names])].filter((name) => !gone.includes(name)));
}

/** What is sent gets a card, so the call itself takes one line unless it failed or the person expands it. */
function rows(name: string): Pick<ToolDefinition, "renderShell" | "renderCall" | "renderResult"> {
  return {
    renderShell: "self",
    renderCall: () => new Text("", 0, 0),
    renderResult(result, { expanded }, theme, { isError }) {
      const lines = result.content.flatMap((part) => (part.type === "text" ? part.text.split("\n") : []));
      const text = `${name}: ${lines.map(replaceControlCharacters).join(expanded || isError ? "\n" : " ")}`;
      return new (expanded || isError ? Text : TruncatedText)(theme.fg(isError ? "error" : "dim", text), 1, 0);
    },
  };
}

export function guardEdits(pi: ExtensionAPI, child: () => Child | undefined): void {
  const warnings = new Map<string, string>();
  pi.on("tool_call", async ({ toolName, toolCallId, input }, ctx) => {
    if (toolName !== "write" && toolName !== "edit") return;
    // Read the path as Pi's own tools will.
    const typed = String(input.path);
    const path = typed.startsWith("file://") ? fileURLToPath(typed) : typed.replace(/^~(?=\/|$)/, homedir);
    const answer = await child()?.ask("edit", { path: resolve(ctx.cwd, path) });
    if (answer?.verdict === "warn") warnings.set(toolCallId, answer.text);
    if (answer?.verdict === "stop") return { block: true, reason: answer.text };
  });
  pi.on("tool_result", ({ toolCallId, content }) => {
    const text = warnings.get(toolCallId);
    warnings.delete(toolCallId);
    if (text) return { content: [...content, { type: "text", text }] };
  });
}
