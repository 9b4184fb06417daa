// The part of Claude Code's interface for mods that `mod.js` uses. Claude Code writes its full declarations only when
// it loads a mod, so `tests/hosts/test_pipe_client.py` starts it and checks `mod.js` against those as well.

declare module "claude-code" {
  type Piece = { stream: "stdout" | "stderr"; text: string } | { exit: { code: number | null; signal: string | null } };
  type Cost = { cost?: { usd: number } };
  type Context = { context?: readonly string[] };
  /** Only a subagent's events have an `agentId`. */
  type FromAgent = { agentId?: string };

  export interface EngineInterface {
    clock: { after(ms: number, action: () => void): { cancel(): void } };
    command: { run(request: { command: string }): Promise<unknown> };
    env: { get(name: string): Promise<string | undefined> };
    process: {
      open(request: { argv: string[] }): Promise<{ token: string }>;
      read(request: { token: string }): Promise<Piece>;
      send(request: { token: string; text: string }): Promise<void>;
      signal(request: { token: string; signal: "SIGKILL" }): Promise<void>;
    };
    prompt: { submit(prompt: { text: string; wait: boolean }): Promise<{ drop?: string }> };
    session: { id(): Promise<string>; usage(): Promise<Cost> };
    tool: {
      call(call: { tool: "TaskStop"; task_id: string }): Promise<unknown>;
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
    "classic.Stop": [{ background_tasks?: unknown[]; session_crons?: unknown[] }, unknown];
    "classic.StopFailure": [{ error: string; error_details?: string; last_assistant_message?: string }, unknown];
    "prompt.compose": [unknown, { sections: { id: string; text: string; scope: string }[] }];
    "prompt.submit": [Context & { origin: { kind: string }; turnId?: string }, { drop?: string }];
    "session.compact": [FromAgent & { trigger: string }, { messages?: readonly object[] }];
    "session.end": [{ reason: string }, unknown];
    "session.load": [unknown, { id?: string }];
    "session.measure": [Cost, unknown];
    "session.start": [unknown, unknown];
    "session.state": [{ waitingFor?: string }, unknown];
    "tool.call": [ToolCallInput, Context & { deny?: string; result?: unknown; isError?: boolean }];
    "tool.check": [
      { tool: string; input: unknown; tool_use_id?: string },
      { decision: "allow" | "ask" | "deny"; rule?: unknown },
    ];
    "tool.describe": [{ tool: string }, { description: string }];
    "tool.run": [ToolCallInput, unknown];
    "turn.complete": [FromAgent & { reason: string; answer: string; isAborted: boolean; usage?: object }, unknown];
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
    next: (event: Event) => AsyncGenerator,
  ) => AsyncGenerator;

  export interface On {
    <Name extends keyof Hooks>(name: Name, hook: Hook<Hooks[Name][0], Hooks[Name][1]>): void;
    <Name extends keyof Hooks>(name: Name, only: { tool: string }, hook: Hook<Hooks[Name][0], Hooks[Name][1]>): void;
    (name: "ui.render", only: { component: "SessionMode" }, hook: Hook<{ props: { modes: string[] } }, unknown>): void;
    (name: "turn.step", hook: StreamingHook<FromAgent & { turnId: string; index: number }>): void;
  }
}
