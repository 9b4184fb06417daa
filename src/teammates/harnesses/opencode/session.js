// The OpenCode session that has the seat: finding it, showing it, and putting mail into it.

/** @import { Runs } from "../../host/runs.js" */
/** @import { Mail } from "../../host/pipe_schema" */
/** @import { Client, Part, Responder, Response, Settings } from "./opencode" */

import { dirname } from "node:path";

const START_SECONDS = 30;

export class Session {
  /** @type {string | undefined} There is none until the person types or mail arrives. */
  id;
  /** @type {Responder} Mail must name these, or it would move a Plan session to Build. */
  responder = {};
  /** @type {Map<string, boolean>} The sessions of its subagents, and whether each is at work. */
  subagents = new Map();
  #client;
  #runs;
  #settings;

  /**
   * @param {Client} client
   * @param {Runs} runs
   * @param {Settings} settings
   */
  constructor(client, runs, settings) {
    this.#client = client;
    this.#runs = runs;
    this.#settings = settings;
  }

  /** The id to give a host that has just started. */
  get expectedId() {
    return this.id ?? this.#settings.session ?? null;
  }

  /**
   * Moves the seat to this session.
   * @param {string} id
   */
  follow(id) {
    if (id === this.id) return;
    this.#runs.newSession(id, this.id === undefined);
    this.subagents.clear();
    this.id = id;
  }

  /** The person has deleted the session, so the command line's choice of one no longer holds. */
  deleted() {
    this.#runs.newSession(null);
    this.id = undefined;
    this.#settings = { ...this.#settings, session: null, latest: false };
  }

  /** Until the person types, OpenCode does not say which session is on the screen, and it may have none. */
  async findOrCreate() {
    const id = this.#settings.session ?? (await this.#latestId());
    this.responder = await this.#responderOf(id);
    this.follow(id ?? (await dataOf(this.#client.session.create({ body: {} }))).id);
    repeatWhileStarting(() => this.show());
  }

  /** The agent and the model that would answer mail, unless they are OpenCode's default ones. */
  async nextResponder() {
    if (this.id) return this.responder;
    const id = this.#settings.session ?? (await this.#latestId());
    // A session that does not exist is OpenCode's to complain of.
    return this.#responderOf(id).catch(() => this.#responderOf(undefined));
  }

  /** Puts the session on the screen. */
  async show() {
    await this.#client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: this.#path.id } } });
  }

  /**
   * Adds mail to the session, and lets the model read its attachments. It resolves when the run that this starts is
   * over, or with `noReply` as soon as the message is stored.
   * @param {Mail} mail
   * @param {{ noReply: boolean }} options
   */
  async send({ files, text }, options) {
    if (files.length > 0) {
      const permission = files.map((file) => ({
        permission: "external_directory",
        action: "allow",
        pattern: `${dirname(file)}/*`,
      }));
      await dataOf(this.#client.session.update({ path: this.#path, body: { permission } }));
    }
    await this.prompt([{ type: "text", text, metadata: { team: true } }], options);
  }

  /**
   * @param {Part[]} parts
   * @param {{ noReply: boolean }} options
   */
  async prompt(parts, { noReply }) {
    await dataOf(this.#client.session.prompt({ path: this.#path, body: { ...this.responder, parts, noReply } }));
  }

  async abort() {
    if (this.id) await this.#client.session.abort({ path: this.#path });
  }

  get #path() {
    if (!this.id) throw new Error("The session has been deleted.");
    return { id: this.id };
  }

  /** The session that `--continue` opens, if that option was given. */
  async #latestId() {
    if (!this.#settings.latest) return undefined;
    const sessions = await dataOf(this.#client.session.list());
    const mainSessions = sessions.filter((session) => !session.parentID);
    return mainSessions.sort((a, b) => b.time.updated - a.time.updated).at(0)?.id;
  }

  /**
   * What the command line asks for, or else what the person last used in this session.
   * @param {string | undefined} id
   * @returns {Promise<Responder>}
   */
  async #responderOf(id) {
    const messages = id ? await dataOf(this.#client.session.messages({ path: { id } })) : [];
    const lastPrompt = messages.findLast(({ info }) => info.role === "user")?.info;
    const [providerID, ...modelPath] = this.#settings.model?.split("/") ?? [];
    return {
      agent: this.#settings.agent ?? lastPrompt?.agent,
      model: providerID ? { providerID, modelID: modelPath.join("/") } : lastPrompt?.model,
    };
  }
}

/**
 * Does something to the screen. That starts listening some seconds after the plugin does, and does not say when.
 * @param {() => Promise<unknown>} action
 */
export function repeatWhileStarting(action) {
  const attempt = () => action().catch(() => {});
  attempt();
  if (process.uptime() >= START_SECONDS) return;
  for (let seconds = 1; seconds < START_SECONDS; seconds *= 2) setTimeout(attempt, seconds * 1000).unref();
}

/**
 * OpenCode's client returns its errors, and this throws them.
 * @template Data
 * @param {Response<Data>} response
 */
export async function dataOf(response) {
  const { data, error } = await response;
  if (error) throw new Error(error.data?.message ?? JSON.stringify(error));
  return /** @type {Data} */ (data);
}
