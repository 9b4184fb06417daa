// The adapter that makes OpenCode a teammate. It offers the team's tools, and hands mail to the model.

/** @import { HostPush, Mail, Membership, Tool } from "../../host/pipe_schema" */
/** @import { Client, Hooks, MessageInfo, Part, PluginInput, PluginTool, Settings } from "./opencode" */

import { after, spawnHost } from "../../host/node.js";
import { Pipe } from "../../host/pipe.js";
import { NOT_FOR_SUBAGENTS, Runs } from "../../host/runs.js";
import { Observer, pathsWritten } from "./observer.js";
import { changedApi, findObstacle } from "./readiness.js";
import { repeatWhileStarting, Session } from "./session.js";

const HOUSEKEEPING_AGENTS = ["title", "compaction", "summary"]; // their model calls are no part of a run
const QUIT_MS = 1000;
const OBSTACLE_SHOWN_MS = 30_000;

/**
 * The hooks of an OpenCode that was started plainly, for the loader that `team setup opencode` writes.
 * @param {PluginInput} input
 * @param {Settings} settings
 * @returns {Hooks}
 */
export function plainHooks({ client, directory }, settings) {
  if (process.env.TEAM_INSIDE) return {}; // `team run` has started it, or a member has
  return new Adapter(client, { ...settings, argv: [...settings.argv, directory], isPlain: true }).hooks();
}

/**
 * Takes the seat only to tell the team that OpenCode has not called the plugin.
 * @param {Settings} settings
 */
export function standIn(settings) {
  /** @type {Pipe} */
  const pipe = new Pipe((output) => spawnHost(settings.argv, output), after);
  const report = () => {
    pipe.tell("join", { session: settings.session ?? null });
    pipe.tell("blocked", { why: changedApi("it was never called") });
  };
  pipe.listen({ onPush: () => {}, onRestart: report });
  pipe.start();
  report();
  return pipe;
}

export class Adapter {
  #client;
  /** @type {Pipe} */
  #pipe;
  #runs;
  #session;
  #observer;
  #settings;
  /** @type {Omit<Membership, "model">} */
  #membership;
  /** An OpenCode that was started plainly has none until its model asks to join. */
  #hasHost = false;
  /** Whether OpenCode has asked for the brief since the last model call. */
  #wasBriefed = false;
  /** @type {string | undefined} How OpenCode has been seen to leave the brief out. */
  #briefProblem;
  /** @type {Mail | undefined} Mail that is on its way to start a run. */
  #waking;
  /** @type {Map<string, string>} Warnings of teammates' claims, by the id of the tool call whose result gets them. */
  #warnings = new Map();
  /** Whether the model is writing a summary of the session, and so is not speaking to anyone. */
  #isSummarizing = false;

  /**
   * @param {Client} client
   * @param {Settings} settings
   */
  constructor(client, settings) {
    this.#client = client;
    this.#pipe = new Pipe((output) => spawnHost(settings.argv, output), after);
    this.#runs = new Runs(this.#pipe);
    this.#session = new Session(client, this.#runs, settings);
    this.#observer = new Observer(this.#pipe, this.#runs, this.#session);
    this.#settings = settings;
    const tools = settings.tools.filter(({ name }) => !settings.isPlain || name === "team_join");
    this.#membership = { member: null, brief: "", tools, environment: {} };
  }

  async start() {
    this.#hasHost = true;
    this.#pipe.listen({ onPush: (push) => this.#onPush(push), onRestart: () => this.#join() });
    this.#pipe.start();
    await this.#join();
  }

  /** @returns {Hooks} */
  hooks() {
    const session = this.#session;
    return {
      // OpenCode asks for the tools only once, even if the host has no seat by then.
      tool: Object.fromEntries(this.#settings.tools.map((tool) => [tool.name, this.#pluginTool(tool)])),
      event: async ({ event }) => this.#observer.onEvent(event),
      dispose: () => this.#pipe.within(QUIT_MS, this.#pipe.quit()),

      "tool.definition": async ({ toolID }, output) => {
        const tool = this.#membership.tools.find(({ name }) => name === toolID);
        if (!tool) return;
        output.description = tool.description;
        output.jsonSchema = tool.parameters;
      },

      "experimental.chat.system.transform": async ({ sessionID }, output) => {
        if (sessionID !== session.id) return;
        this.#wasBriefed = true;
        if (!this.#membership.brief) return;
        // Each entry becomes a system message, and many self-hosted models take only one.
        output.system.push([output.system.pop(), this.#membership.brief].filter(Boolean).join("\n\n"));
      },

      // The run is about to go on with the summary alone, which may have lost the request.
      "experimental.compaction.autocontinue": async ({ sessionID }) => {
        if (sessionID !== session.id) return;
        this.#observer.reportCompactionEarly();
        await this.#addMailToRun();
      },

      "shell.env": async ({ sessionID }, output) => {
        const { member } = this.#membership;
        if (!this.#settings.isPlain) output.env.TEAM_HOST = "";
        else if (member) {
          for (const [name, value] of Object.entries(this.#membership.environment)) output.env[name] = value ?? "";
        }
        if (member && sessionID && (await this.#isSubagent(sessionID))) output.env.TEAM_SUBAGENT_OF = member.name;
      },

      "chat.message": ({ sessionID }, { message, parts }) => this.#onMessage(sessionID, message, parts),

      "chat.params": async ({ sessionID, agent, message }) => {
        if (this.#settings.isPlain) this.#hideOtherTools(message);
        if (sessionID === session.id && agent !== "title") this.#isSummarizing = HOUSEKEEPING_AGENTS.includes(agent);
        if (sessionID !== session.id || HOUSEKEEPING_AGENTS.includes(agent)) return;
        this.#requireBrief();
        this.#observer.run = { outcome: "ok", text: "" };
        this.#runs.modelCalled();
      },

      "experimental.text.complete": async ({ sessionID }, { text }) => {
        if (sessionID !== session.id || this.#observer.run?.outcome !== "ok") return;
        this.#observer.run.text = text;
        if (!this.#isSummarizing) this.#pipe.tell("said", { text });
      },

      "tool.execute.before": async ({ tool, callID }, { args }) => {
        for (const path of pathsWritten(tool, args)) {
          const edit = await this.#pipe.ask("check_edit", { path });
          if (edit?.verdict === "stop") throw new Error(edit.text);
          if (edit?.verdict === "warn") this.#warnings.set(callID, edit.text);
        }
      },

      "tool.execute.after": async ({ sessionID, callID }, output) => {
        if (this.#warnings.has(callID)) output.output += `\n\n${this.#warnings.get(callID)}`;
        this.#warnings.delete(callID);
        if (sessionID === session.id) await this.#addMailToRun();
      },
    };
  }

  async #join() {
    const previous = this.#settings.isPlain ? this.#membership.member : null;
    await this.#runs.join(this.#session.expectedId, { previous });
    if (this.#observer.run) this.#runs.started({ byHuman: this.#settings.isPlain === true && this.#observer.isHumans });
  }

  /** Lets mail come if the model could answer it. Otherwise the team and the person are told why not. */
  async #checkReadiness() {
    if (!this.#membership.member) return;
    const obstacle = this.#briefProblem ?? (await findObstacle(this.#client, this.#session));
    const isNews = obstacle && obstacle !== this.#observer.obstacle;
    this.#observer.setObstacle(obstacle);
    this.#pipe.tell("ready", { ready: !obstacle });
    if (isNews) repeatWhileStarting(() => this.#warnOfObstacle());
  }

  async #warnOfObstacle() {
    const { obstacle } = this.#observer;
    if (obstacle) await this.#warn(`The team's mail waits: ${obstacle}.`, OBSTACLE_SHOWN_MS);
  }

  /** The hook for the brief is an experimental one. Without the brief, a model might take mail for its user's word. */
  #requireBrief() {
    const wasBriefed = this.#wasBriefed;
    this.#wasBriefed = false;
    if (wasBriefed || !this.#membership.member) return;
    this.#briefProblem = changedApi("it leaves the brief out");
    this.#checkReadiness();
    if (!this.#observer.isHumans) throw new Error(this.#briefProblem);
  }

  /**
   * OpenCode cannot drop a tool, but it leaves out of a model call those that the prompt switches off.
   * @param {MessageInfo} prompt
   */
  #hideOtherTools(prompt) {
    const offered = this.#membership.tools.map(({ name }) => name);
    const tools = { ...prompt.tools };
    for (const { name } of this.#settings.tools) tools[name] = offered.includes(name);
    prompt.tools = tools;
  }

  /**
   * @param {string} message
   * @param {number} [duration]
   */
  async #warn(message, duration) {
    await this.#client.tui.showToast({ body: { message, variant: "warning", duration } });
  }

  /** @param {HostPush} push */
  async #onPush(push) {
    switch (push.type) {
      case "inject":
        await this.#wake(push);
        break;
      case "stop":
        await this.#session.abort();
        break;
      case "membership":
        this.#membership = push;
        if (push.seat_changed) await this.#checkReadiness();
        break;
      case "notify":
        await this.#warn(push.text);
        break;
    }
  }

  /**
   * @param {Tool} tool
   * @returns {PluginTool}
   */
  #pluginTool({ name, description, parameters }) {
    return {
      description,
      args: parameters.properties,
      execute: async (args, { sessionID }) => {
        if (sessionID !== this.#session.id) return NOT_FOR_SUBAGENTS.text;
        if (!this.#hasHost) await this.start();
        return (await this.#pipe.callTool(name, args)).text;
      },
    };
  }

  /** @param {string} sessionID */
  async #isSubagent(sessionID) {
    if (sessionID === this.#session.id) return false;
    const { data: info } = await this.#client.session.get({ path: { id: sessionID } });
    return Boolean(info?.parentID);
  }

  /** Has the tools name the present teammates. That is free before a session's first model call. */
  async #refreshTools() {
    this.#membership = (await this.#pipe.ask("membership", {})) ?? this.#membership;
  }

  /**
   * Starts a run with this mail, or reports a failed run if OpenCode does not.
   * @param {Mail} mail
   */
  async #wake(mail) {
    const isUnread = () => this.#waking === mail || (this.#runs.awaitsModelCall(mail) && !this.#observer.run);
    let problem = "OpenCode started no run";
    this.#waking = mail;
    try {
      if (!this.#session.id) {
        await this.#refreshTools();
        await this.#session.findOrCreate();
      }
      await this.#session.show();
      await this.#session.send(mail, { noReply: false });
      if (isUnread()) await this.#session.prompt([], { noReply: false }); // it joined a run that was just ending
    } catch (error) {
      problem = String(error);
    }
    if (!isUnread()) return;
    this.#waking = undefined;
    this.#runs.received(mail);
    this.#runs.failed({ text: problem });
  }

  /** Adds mail after a tool's result. If OpenCode does not take it, it is never seen, and so comes again. */
  async #addMailToRun() {
    if (!this.#observer.run) return; // an aborted command's result may come after the end of its run
    const mail = await this.#runs.step({ byHuman: false });
    if (!mail) return;
    if (!this.#observer.run) {
      this.#wake(mail); // the run has ended meanwhile, and the team counts on this mail to start the next
      return;
    }
    await this.#session.send(mail, { noReply: true }).then(
      () => this.#runs.handed(mail),
      () => {},
    );
  }

  /**
   * A message is about to be stored. If the person typed it, the seat follows them, and mail is added to its `parts`.
   * @param {string} sessionID
   * @param {MessageInfo} message
   * @param {Part[]} parts
   */
  async #onMessage(sessionID, message, parts) {
    if (this.#waking && parts[0]?.text === this.#waking.text) {
      this.#runs.handed(this.#waking);
      this.#waking = undefined;
    }
    if (parts.every((part) => part.synthetic || part.metadata?.team)) return;
    if (sessionID !== this.#session.id) {
      if (await this.#isSubagent(sessionID)) return;
      await this.#refreshTools();
      this.#observer.run = undefined;
      this.#session.follow(sessionID);
    }
    const hasOtherAgent = message.agent !== this.#session.responder.agent;
    this.#session.responder = { agent: message.agent, model: message.model, variant: message.model?.variant };
    this.#observer.isHumans = true;
    if (hasOtherAgent || this.#observer.obstacle) await this.#checkReadiness();
    const mail = await this.#runs.step({ byHuman: true });
    if (!mail) return;
    this.#runs.handed(mail);
    const id = `${parts.at(-1)?.id}t`; // it must sort after the ids of the other parts
    parts.push({ id, sessionID, messageID: message.id, type: "text", text: mail.text, synthetic: true });
  }
}
