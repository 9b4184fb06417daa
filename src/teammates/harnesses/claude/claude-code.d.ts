// The part of Claude Code's interface for mods that our mod uses. Claude Code writes its full declarations only when
// it loads a mod, so `tests/hosts/test_pipe_client.py` starts it and checks the mod against those as well.

declare module "claude-code" {
  type Piece = { stream: "stdout" | "stderr"; text: string } | { exit: { code: number | null; signal: string | null } };
  type Cost = { cost?: { usd: number } };
  type Context = { context?: readonly string[] };
  /** Only a subagent's events have an `agentId`. */
  type FromAgent = { agentId?: string };

  type Verdict = { decision: "allow" | "ask" | "deny"; reason?: string; rule?: unknown; hook?: unknown };
  type Note = { type: "user"; content: { type: "text"; text: string }[] };
  type SeatRef = { plugin: "team"; key: "seat" };

  /** `state.d.ts` adds ours. */
  export interface PluginState {
    engine: unknown;
  }

  export interface EngineInterface {
    agent: { list(): Promise<{ status: string }[]> };
    clock: { after(ms: number, action: () => void): { cancel(): void } };
    command: {
      register(command: { name: string; description: string; argumentHint: string }): Promise<unknown>;
      run(request: { command: string }): Promise<unknown>;
    };
    env: {
      get(name: string): Promise<string | undefined>;
      set(name: string, value: string | undefined): Promise<unknown>;
    };
    fs: { exists(path: string): Promise<boolean>; read(path: string): Promise<string> };
    plugin: { root: string };
    process: {
      open(request: { argv: string[] }): Promise<{ token: string }>;
      read(request: { token: string }): Promise<Piece>;
      send(request: { token: string; text: string }): Promise<void>;
      signal(request: { token: string; signal: "SIGKILL" }): Promise<void>;
    };
    prompt: { submit(prompt: { text: string; wait: boolean }): Promise<{ drop?: string }> };
    session: {
      append(entry: { message: Note }): Promise<unknown>;
      id(): Promise<string>;
      messages(): Promise<{ role: string; text: string }[]>;
      usage(): Promise<Cost>;
    };
    state: {
      get(ref: SeatRef): Promise<{ value: PluginState["team"]["seat"] | undefined }>;
      set(ref: SeatRef, value: PluginState["team"]["seat"]): Promise<unknown>;
    };
    tool: {
      call(call: { tool: "TaskStop"; task_id: string } | { tool: "CronList" }): Promise<{ result?: unknown }>;
      check(call: { tool: string; input: unknown }): Promise<Verdict>;
      list(): Promise<{ name: string }[]>;
      register(tool: { name: string; description: string; inputSchema: object; isDeferred: boolean }): Promise<void>;
    };
    turn: { abort(turn: { turnId: string }): Promise<void> };
    ui: {
      invalidate(hook: "tool.describe" | "ui.render"): Promise<void>;
      log(text: string): void;
      status(text: string | undefined): void;
    };
  }

  /** The tool's own arguments are further fields. */
  export type ToolCallInput = FromAgent & { tool: string; tool_use_id: string; [argument: string]: unknown };

  /** For each hook, the event that it is given and the result that it returns. */
  interface Hooks {
    "classic.SessionStart": [unknown, unknown];
    "classic.Stop": [{ background_tasks?: unknown[]; session_crons?: unknown[] }, unknown];
    "classic.StopFailure": [{ error: string; error_details?: string; last_assistant_message?: string }, unknown];
    "command.run": [{ args: string }, { text?: string }];
    "prompt.submit": [Context & { text: string; origin: { kind: string }; turnId?: string }, { drop?: string }];
    "session.append": [FromAgent & { message: { type: string; content: readonly object[] } }, unknown];
    "session.compact": [FromAgent & { trigger: string }, { messages?: readonly object[] }];
    "session.end": [{ reason: string }, unknown];
    "session.load": [unknown, { id?: string }];
    "session.start": [{ isInteractive?: boolean }, unknown];
    "session.state": [{ status: string; waitingFor?: string }, unknown];
    "tool.call": [ToolCallInput, Context & { deny?: string; result?: unknown; isError?: boolean }];
    "tool.check": [{ tool: string; input: unknown; tool_use_id?: string }, Verdict];
    "tool.describe": [{ tool: string }, { description: string }];
    "tool.run": [ToolCallInput, Context & { deny?: string; result?: unknown; isEnd?: boolean }];
    "turn.complete": [FromAgent & { turnId: string; reason: string; answer: string; isAborted: boolean }, unknown];
    "turn.start": [FromAgent & { turnId: string }, unknown];
  }

  type Hook<Event, Result> = (
    $: EngineInterface,
    event: Event,
    next: ((event: Event) => Promise<Result>) & { signal: AbortSignal },
  ) => Promise<Result>;

  type StreamingHook<Event> = (
    $: EngineInterface,
    event: Event,
    next: ((event: Event) => AsyncGenerator) & { signal: AbortSignal },
  ) => AsyncGenerator;

  type Matcher = { tool: string } | { command: string } | { door: string };

  export interface On {
    <Name extends keyof Hooks>(name: Name, hook: Hook<Hooks[Name][0], Hooks[Name][1]>): void;
    <Name extends keyof Hooks>(name: Name, only: Matcher, hook: Hook<Hooks[Name][0], Hooks[Name][1]>): void;
    (name: "ui.render", only: { component: "SessionMode" }, hook: Hook<{ props: { modes: string[] } }, unknown>): void;
    (name: "turn.step", hook: StreamingHook<FromAgent & { turnId: string; index: number; messageCount: number }>): void;
  }
}
