// Written by scripts/pipe-schema from src/teammates/host/pipe_schema.py. Change that file, not this one.

/**
 * A member of a team.
 */
export interface MemberName {
  team: string;
  name: string;
}

/**
 * What the person asked for when they started the harness. `new` archives the team and starts it afresh.
 */
export interface JoinOptions {
  team: string | null;
  name: string | null;
  new: boolean;
}

/**
 * A tool to offer the model. `parameters` is a JSON Schema.
 */
export interface Tool {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

/**
 * The model and the thinking level that the persona asks for.
 */
export interface ModelChoice {
  provider: string | null;
  id: string | null;
  thinking: string | null;
}

/**
 * Who the agent is, and what the harness should give its model. Outside a team, `member` is null, `brief` is empty
 * and the only tool is `team_join`. `environment` is for the agent's shell, and null there removes a variable.
 */
export interface Membership {
  member: MemberName | null;
  brief: string;
  tools: Tool[];
  environment: Record<string, string | null>;
  model: ModelChoice;
}

/**
 * Text for the model, with the `ids` of the messages in it and the paths of their attached `files`. `number` rises
 * from 1 in each host process, and is 0 if all of the text only rides along.
 */
export interface Mail {
  number: number;
  ids: string[];
  text: string;
  files: string[];
}

/**
 * A call of any of the model's tools. Of its `arguments`, the host reads only the start of those that are text.
 */
export interface ToolCall {
  name: string;
  arguments: Record<string, unknown>;
}

/**
 * What the model should read, and whether it is an error. If the `sequel` of a step's call is `ends`, and that of
 * every other is `ends` or `may_end`, end the run without another model call, and report `run_ended` as `ok`.
 */
export interface ToolResult {
  text: string;
  failed: boolean;
  sequel: "goes_on" | "may_end" | "ends";
}

/**
 * With `warn`, add `text` to the result of the edit. With `stop`, refuse the edit and give `text` as the reason.
 */
export interface EditCheck {
  verdict: "free" | "warn" | "stop";
  text: string;
}

/**
 * Start a run with this mail. It is sent only while the agent is idle.
 */
export interface Inject {
  number: number;
  ids: string[];
  text: string;
  files: string[];
  type: "inject";
}

/**
 * The request that the run serves was called off. Abort the run, and report `run_ended` as usual.
 */
export interface Stop {
  type: "stop";
}

/**
 * Offer the brief and the tools anew. `seat_changed` is true if the host has taken or lost a seat, and false after
 * a compaction.
 */
export interface MembershipPush {
  member: MemberName | null;
  brief: string;
  tools: Tool[];
  environment: Record<string, string | null>;
  model: ModelChoice;
  type: "membership";
  seat_changed: boolean;
}

/**
 * Show this line to the person, and not to the model.
 */
export interface Notify {
  type: "notify";
  text: string;
}

/**
 * Begin a new session, then report it and `ready`. Only a headless agent is sent this: when its context is full,
 * and before a task that has nothing to do with its last.
 */
export interface StartOver {
  type: "start_over";
}

/**
 * Stop the shell commands that the harness runs in the background, if it has any, then report `jobs_stopped`. Only
 * a headless agent is sent this, between runs. No mail comes meanwhile.
 */
export interface StopJobs {
  type: "stop_jobs";
}

export interface Calls {
  /**
   * Take a seat for this `session`, which is the harness's id for the conversation. The host joins as `options` and
   * its environment say, if `options` is given; otherwise as the `previous` member; otherwise as the member that
   * `team run` named. Only `options` can take a seat over.
   */
  join: {
    fields: {
      session: string | null;
      options?: JoinOptions | null;
      previous?: MemberName | null;
    };
    result: null;
  };
  /**
   * Ask for the brief and the tools. The tools name the present teammates, so ask just before a session's first
   * step, while changing them does not yet void the provider's prompt cache.
   */
  membership: {
    fields: Record<string, never>;
    result: Membership;
  };
  /**
   * The tools will be in the next step, so the host may send `inject`. Say so after each `join`. With `ready` false,
   * no mail is sent until further notice.
   */
  ready: {
    fields: {
      ready?: boolean;
    };
    result: null;
  };
  /**
   * A run has begun, or the person has typed into one that is under way.
   */
  run_started: {
    fields: {
      by_human: boolean;
    };
    result: null;
  };
  /**
   * Ask for the mail that should join the step that is about to begin. `new_run` says that it is the first step of a
   * run that mail did not start. `by_human` also reports `run_started` for a person's prompt.
   */
  step: {
    fields: {
      new_run: boolean;
      by_human?: boolean;
    };
    result: Mail | null;
  };
  /**
   * These messages are in a request to the model. Mail that is never reported as seen comes again.
   */
  seen: {
    fields: {
      ids: string[];
    };
    result: null;
  };
  /**
   * Run one of the team's tools for the model.
   */
  tool: {
    fields: {
      name: string;
      arguments: Record<string, unknown>;
    };
    result: ToolResult;
  };
  /**
   * Ask whether a teammate has claimed a file that the model is about to write.
   */
  check_edit: {
    fields: {
      path: string;
    };
    result: EditCheck;
  };
  /**
   * Ask whether a subagent may make its next model call. `run` is any id that lasts for this run of it. If not, stop
   * it: a cap has been reached, or the request for which it was started is no longer with the member.
   */
  subagent_step: {
    fields: {
      run: string;
    };
    result: boolean;
  };
  /**
   * Ask whether a file is attached to a message that the member may read, so that it needs no permission.
   */
  is_attachment: {
    fields: {
      path: string;
    };
    result: boolean;
  };
  /**
   * The model has called a tool, which people are shown as what the member is doing. `id` is any text that tells
   * this call from others under way.
   */
  tool_started: {
    fields: {
      id: string;
      tool: ToolCall;
    };
    result: null;
  };
  /**
   * That call is over, however it went. The end of a run ends all its calls.
   */
  tool_ended: {
    fields: {
      id: string;
    };
    result: null;
  };
  /**
   * The model has written this prose, whose end people are shown as the member's last words.
   */
  said: {
    fields: {
      text: string;
    };
    result: null;
  };
  /**
   * The run is over, with `text` as the model's last words. `received` is the `number` of the last mail that had
   * reached the harness; later mail is still on its way, and will start the next run. `background` says that the
   * harness still runs a job whose end will wake the model.
   */
  run_ended: {
    fields: {
      outcome?: "ok" | "aborted";
      text?: string;
      received?: number | null;
      background?: boolean;
    };
    result: null;
  };
  /**
   * The run has ended because a model call failed, with the error `text`. Give `failure` if the harness knows it.
   * Otherwise the host works it out from `text`, the HTTP `status` and whether the harness holds the error to be
   * `retryable`. `received` is as for `run_ended`.
   */
  run_failed: {
    fields: {
      text: string;
      failure?: "outage" | "limit" | "credit" | "login" | "model" | "overflow" | "other" | null;
      status?: number | null;
      retryable?: boolean;
      received?: number | null;
    };
    result: null;
  };
  /**
   * The agent waits for its human, as at a permission dialog. With null, it no longer does. Teammates' models may
   * read `why`. Only people are shown the `tool` call that the dialog is about, and its `title`.
   */
  blocked: {
    fields: {
      why: string | null;
      tool?: ToolCall | null;
      title?: string | null;
    };
    result: null;
  };
  /**
   * The model has spent this much since the last report. `cost` is in dollars.
   */
  usage: {
    fields: {
      tokens?: number | null;
      cost?: number | null;
    };
    result: null;
  };
  /**
   * The answer to `stop_jobs`. The host then ends whatever is left of them.
   */
  jobs_stopped: {
    fields: Record<string, never>;
    result: null;
  };
  /**
   * The session has been compacted, so the model must be told of the team again.
   */
  compacted: {
    fields: Record<string, never>;
    result: null;
  };
  /**
   * Another session has the seat. Open requests come again, unless it `remembers` them as a fork does.
   */
  new_session: {
    fields: {
      session: string | null;
      remembers?: boolean;
    };
    result: null;
  };
  /**
   * The harness is stopping cleanly. The host gives the seat back and exits.
   */
  quit: {
    fields: Record<string, never>;
    result: null;
  };
}

export type HostPush = Inject | Stop | StopJobs | MembershipPush | Notify | StartOver;
