// The part of OpenCode's interface for plugins that this adapter uses, and the settings that it is given.

import type { Tool } from "../../host/pipe_schema.d.ts";

/** The value of `TEAM_HOST`: the host's command, the tools, and the options on OpenCode's own command line. */
export interface Settings {
  argv: string[];
  tools: Tool[];
  model?: string | null;
  session?: string | null;
  agent?: string | null;
  /** `--continue` was given. */
  latest?: boolean;
  /** They come from the loader of `team setup opencode` instead, and OpenCode is on no team until its model joins. */
  isPlain?: boolean;
}

export interface Model {
  providerID: string;
  modelID: string;
  variant?: string;
}

/** Which of OpenCode's agents answers a message, and with which model. */
export interface Responder {
  agent?: string;
  model?: Model;
  variant?: string;
}

export interface SessionInfo {
  id: string;
  /** Only a subagent's session has one. */
  parentID?: string;
  time: { updated: number };
}

export interface MessageInfo extends Responder {
  id: string;
  role: string;
  tools?: Record<string, boolean>;
}

export interface Rule {
  permission: string;
  action: string;
  pattern: string;
}

export interface Part {
  type: string;
  id?: string;
  sessionID?: string;
  messageID?: string;
  /** Only a part of the type `tool` has one. */
  callID?: string;
  text?: string;
  synthetic?: boolean;
  metadata?: { team?: boolean };
}

export interface SessionError {
  name: string;
  data?: { message?: string; statusCode?: number; isRetryable?: boolean };
}

export type Response<Data> = Promise<{ data?: Data; error?: { data?: { message?: string } } }>;

type ById = { path: { id: string } };

export interface PluginInput {
  client: Client;
  directory: string;
}

export interface Client {
  app: { agents(): Response<{ name: string; mode: string; hidden?: boolean; permission: Rule[] }[]> };
  config: {
    get(): Response<{ permission?: string | Record<string, string | Record<string, string>> }>;
    providers(): Response<{ providers: { id: string; models: Record<string, unknown> }[] }>;
  };
  tool: { ids(): Response<string[]> };
  session: {
    abort(request: ById): Response<unknown>;
    create(request: { body: object }): Response<SessionInfo>;
    get(request: ById): Response<SessionInfo>;
    list(): Response<SessionInfo[]>;
    messages(request: ById): Response<{ info: MessageInfo }[]>;
    prompt(request: ById & { body: Responder & { parts: Part[]; noReply: boolean } }): Response<unknown>;
    update(request: ById & { body: { permission: Rule[] } }): Response<unknown>;
  };
  tui: {
    publish(request: { body: { type: "tui.session.select"; properties: { sessionID: string } } }): Response<unknown>;
    showToast(request: { body: { message: string; variant: "warning"; duration?: number } }): Response<unknown>;
  };
}

type InSession = { sessionID: string };
type Status = { type: "idle" | "busy" } | { type: "retry"; message: string; next: number };
type StepFinish = InSession & { type: "step-finish"; id: string; tokens: { total?: number }; cost: number };

export interface ToolPart extends InSession {
  type: "tool";
  id: string;
  tool: string;
  state: { status: "pending" | "running" | "completed" | "error"; input: Record<string, unknown> };
}

export type OpenCodeEvent =
  | { type: "permission.asked"; properties: { id: string; permission: string; patterns: string[]; metadata: object } }
  | { type: "question.asked"; properties: { id: string; questions: { question: string }[] } }
  | {
      type: "permission.replied" | "permission.rejected" | "question.replied" | "question.rejected";
      properties: InSession & { requestID: string; reply?: string };
    }
  | { type: "message.part.updated"; properties: { part: StepFinish | ToolPart | { type: "text" } } }
  | { type: "session.created"; properties: { info: SessionInfo } }
  | { type: "session.status"; properties: InSession & { status: Status } }
  | { type: "session.error"; properties: InSession & { error: SessionError } }
  | { type: "session.idle" | "session.compacted" | "session.deleted"; properties: InSession };

export interface PluginTool {
  description: string;
  args: unknown;
  execute(args: Record<string, unknown>, context: InSession): Promise<string>;
}

type ToolCall = InSession & { tool: string; callID: string };
/** That of an MCP tool is its server's result. */
type ToolOutput = { output: string; _meta?: Record<string, unknown> };
type Message = { info: MessageInfo & InSession; parts: Part[] };

export interface Hooks {
  tool?: Record<string, PluginTool>;
  event?(input: { event: OpenCodeEvent }): Promise<void>;
  dispose?(): Promise<void>;
  "chat.message"?(input: InSession, output: { message: MessageInfo; parts: Part[] }): Promise<void>;
  "chat.params"?(input: InSession & { agent: string; message: MessageInfo }): Promise<void>;
  "experimental.chat.messages.transform"?(input: unknown, output: { messages: Message[] }): Promise<void>;
  "experimental.chat.system.transform"?(input: Partial<InSession>, output: { system: string[] }): Promise<void>;
  "experimental.compaction.autocontinue"?(input: InSession): Promise<void>;
  "experimental.session.compacting"?(): Promise<void>;
  "experimental.text.complete"?(input: InSession, output: { text: string }): Promise<void>;
  "shell.env"?(input: Partial<InSession>, output: { env: Record<string, string> }): Promise<void>;
  "tool.definition"?(input: { toolID: string }, output: { description: string; jsonSchema?: object }): Promise<void>;
  "tool.execute.before"?(input: ToolCall, output: { args: Record<string, unknown> }): Promise<void>;
  "tool.execute.after"?(input: ToolCall, output: ToolOutput): Promise<void>;
}
