// Keeps one of Pi's sessions in step with the host: which member it is, and what its model is offered.

import type { ExtensionAPI, ExtensionContext, SessionStartEvent } from "@earendil-works/pi-coding-agent";
import type { JoinOptions, MemberName, Membership, MembershipPush } from "../../../host/pipe_schema.d.ts";
import type { Live } from "./cards.ts";
import { chooseModel } from "./model.ts";
import type { PiPipe } from "./pipe.ts";
import { Runs } from "./runs.ts";
import type { PiPush } from "./schema.d.ts";
import { Screen } from "./screen.ts";
import { guardEdits, offerTools } from "./tools.ts";
import { readTranscript, SEAT } from "./transcript.ts";

const NO_TOOLS = "Pi's --tools option leaves out the team_* tools. Add them to it, and start it again";
const STILL_STARTING = "Pi has not finished starting, most likely because of another extension. See its screen or log";
const START_MS = 20_000;

/** What outlasts a session, and /reload. */
export interface Lasting extends Live {
  loader: string;
  pipe: PiPipe;
  /** What the model was last offered. There is none until the first host has answered. */
  membership?: Membership;
  /** The model has been sent the tools, so a change to their descriptions would void the provider's cache. */
  toolsAreCached: boolean;
  /** `headless.py` drives Pi, and so deals with its dialogs. */
  isHeadless?: boolean;
  /** Why the persona's model is not the one in use, until the person chooses one. */
  modelProblem?: string;
}

export class Session {
  private pipe: PiPipe;
  private screen: Screen;
  private runs: Runs;
  /** It is set when the session starts, which is before any push of the host is heard. */
  private ctx!: ExtensionContext;
  /** Pi does not wait for the host to learn of the session. Whatever needs that awaits this. */
  private opened: Promise<unknown> = Promise.resolve();
  private modelChosen: Promise<unknown> = Promise.resolve();
  /** Every extension has begun its session. A run that mail started sooner would cost Pi its command line's prompt. */
  private piHasStarted = Promise.withResolvers<void>();

  constructor(
    private pi: ExtensionAPI,
    private lasting: Lasting,
  ) {
    this.pipe = lasting.pipe;
    this.screen = new Screen(pi, () => this.opened.then(() => this.pipe), lasting);
    this.runs = new Runs(
      pi,
      this.pipe,
      () => this.prepareRun(),
      () => this.isJoined(),
      Boolean(lasting.isHeadless),
    );
  }

  register(): void {
    const { pi, pipe, lasting } = this;
    guardEdits(pi, pipe, () => this.isJoined());

    pi.on("resources_discover", () => {
      setTimeout(() => this.piHasStarted.resolve());
    });

    pi.on("session_start", (event, ctx) => {
      this.ctx = ctx;
      this.screen.open(ctx);
      this.opened = this.begin(event.reason).catch((error) => this.screen.warn(String(error)));
      pipe.listen({ onPush: (push) => this.onPush(push), onRestart: () => this.onRestart() });
    });

    pi.on("session_shutdown", async (event) => {
      this.screen.close();
      await this.runs.close();
      pipe.listen(undefined);
      if (event.reason === "quit") await pipe.quit();
    });

    pi.on("session_compact", async ({ willRetry }) => {
      lasting.toolsAreCached = false;
      await pipe.ask("compacted", {});
      await this.runs.compacted(willRetry);
      lasting.toolsAreCached = this.runs.isRunning();
    });

    pi.on("model_select", ({ source }) => {
      if (!lasting.modelProblem || source === "restore") return;
      lasting.modelProblem = undefined;
      this.reportReadiness();
    });

    pi.on("session_tree", () => {
      this.runs.giveBack();
      this.reportSwitch();
    });
  }

  private isJoined(): boolean {
    return Boolean(this.lasting.membership?.member);
  }

  // Telling the host of the session

  private async begin(reason: SessionStartEvent["reason"]): Promise<void> {
    const { membership } = this.lasting;
    if (!membership) return this.openHost(readTranscript(this.ctx).member, this.joinOptions());
    this.offer(membership);
    if (reason === "new") this.chooseModel(membership);
    if (reason !== "reload") {
      this.lasting.toolsAreCached = false;
      this.reportSwitch();
    }
    if (membership.member) this.apply(membership);
    else if (reason !== "reload") await this.join(readTranscript(this.ctx).member);
  }

  private onRestart(): void {
    const { membership } = this.lasting;
    const opening = membership ? this.openHost(membership.member) : this.begin("startup");
    this.opened = opening.catch(() => {});
  }

  /** Tells a new host where Pi is, and lets it take its seat. */
  private async openHost(previous: MemberName | null, options?: JoinOptions): Promise<void> {
    const { ctx } = this;
    const { shown } = readTranscript(ctx);
    this.pipe.tell("open", { folder: ctx.cwd, has_screen: ctx.hasUI, attended: ctx.mode === "tui", shown });
    await this.join(previous, options);
    const membership = await this.pipe.ask("membership", {});
    if (!membership) return;
    if (!this.lasting.membership) this.offer(membership);
    else if (this.isJoined() && !membership.member) {
      // The name went to another process while there was no host.
      this.onMembership({ ...membership, type: "membership", seat_changed: false });
    }
  }

  private async join(previous: MemberName | null, options?: JoinOptions): Promise<void> {
    await this.pipe.ask("join", { session: this.ctx.sessionManager.getSessionId(), options, previous });
  }

  private joinOptions(): JoinOptions {
    const text = (flag: string) => this.pi.getFlag(flag)?.toString() ?? null;
    return { team: text("team-channel"), name: text("agent-name"), new: Boolean(this.pi.getFlag("team-new")) };
  }

  private reportSwitch(): void {
    const { ctx } = this;
    const { known, shown } = readTranscript(ctx);
    this.pipe.tell("switch", { session: ctx.sessionManager.getSessionId(), folder: ctx.cwd, known, shown });
  }

  // Following the host

  private onPush(push: PiPush): void {
    switch (push.type) {
      case "inject":
        this.runs.receive(push, this.ctx);
        break;
      case "stop":
        this.runs.stop(this.ctx);
        break;
      case "stop_jobs":
        this.pipe.tell("jobs_stopped", {}); // Pi runs none itself
        break;
      case "start_over":
        // Only a command may begin a session, so the process that drives a headless Pi is asked to.
        this.ctx.ui.setStatus("team-start-over", "A new conversation is due.");
        break;
      case "membership":
        this.onMembership(push);
        break;
      case "notify":
        this.screen.warn(push.text);
        break;
      case "stale":
        this.screen.refreshSoon();
        break;
    }
  }

  /** The host has joined or left, or is the same member again after a restart or a compaction. */
  private onMembership(push: MembershipPush): void {
    const earlier = this.lasting.membership;
    const isSame = earlier !== undefined && isSameMember(earlier.member, push.member);
    if (!isSame || !this.lasting.toolsAreCached) this.offer(push);
    if (!isSame) {
      this.lasting.toolsAreCached = false;
      this.chooseModel(push);
    }
    if (push.seat_changed) this.runs.report();
    this.apply(push);
  }

  private offer(membership: Membership): void {
    offerTools(this.pi, this.pipe, this.runs.latestStep, membership.tools, this.lasting.membership?.tools ?? []);
    this.lasting.membership = membership;
  }

  private chooseModel({ member, model }: Membership): void {
    if (!member) return;
    this.modelChosen = chooseModel(this.pi, this.ctx, model)
      .catch(String)
      .then((problem) => {
        this.lasting.modelProblem = problem;
      });
  }

  /** Brings the shell's variables, the transcript and the screen into line. Only then may mail come. */
  private apply({ member, environment }: Membership): void {
    for (const [name, value] of Object.entries(environment)) {
      if (value === null) delete process.env[name];
      else process.env[name] = value;
    }
    if (!isSameMember(readTranscript(this.ctx).member, member)) this.pi.appendEntry(SEAT, member ?? {});
    this.screen.setJoined(this.isJoined());
    this.reportReadiness();
  }

  private reportReadiness(): void {
    if (!this.isJoined()) return;
    const hasTools = this.pi.getActiveTools().includes("team_reply");
    const isWoken = this.ctx.hasUI; // a one-shot `pi -p` has no UI
    this.modelChosen.then(async () => {
      const obstacle = hasTools ? this.lasting.modelProblem : NO_TOOLS;
      this.runs.setObstacle(obstacle);
      if (obstacle) return this.screen.warn(`The team's mail waits: ${obstacle}.`);
      if (!isWoken) return;
      const patience = setTimeout(() => this.runs.setObstacle(STILL_STARTING), START_MS).unref();
      await this.piHasStarted.promise;
      clearTimeout(patience);
      this.runs.setObstacle(undefined);
      this.pipe.tell("ready", {});
    });
  }

  /** Gives the brief for a run that is about to begin, after a last chance for the tools to name new teammates. */
  private async prepareRun(): Promise<string | undefined> {
    await this.opened;
    await this.modelChosen;
    if (!this.lasting.toolsAreCached && this.isJoined()) {
      const membership = await this.pipe.ask("membership", {});
      if (membership) this.offer(membership);
    }
    this.lasting.toolsAreCached = true;
    return this.lasting.membership?.brief;
  }
}

function isSameMember(one: MemberName | null, other: MemberName | null): boolean {
  return one?.team === other?.team && one?.name === other?.name;
}
