// Follows each prompt that wakes the model with mail, from when it is queued until a model call has it.
// The team sends that mail again after /clear, and when its host has died. The model must still read it only once.

/** @import { Mail } from "../../host/pipe_schema" */
/** @import { Runs } from "../../host/runs.js" */

/**
 * @typedef {object} Prompt
 * @property {Mail} submitted The mail whose text it is.
 * @property {Mail} mail What it stands for, with all that has been added to the conversation beside it.
 * @property {"queued" | "taken" | "handed"} stage Claude Code takes a prompt before it reports the end of the turn ahead,
 *   so one that is `taken` is still on its way. One that is `handed` will be in the next model call.
 */

const FRAME = /^\[team \w+ id=([\w-]+)/;
const REQUEST = /^\[team (question|task|review) /;
const NEWS = "[team news";
const LAST_MESSAGES = 20; // among which a prompt is looked for

export class Prompts {
  #runs;
  /** @type {Set<Prompt>} */
  #unread = new Set();
  /** @type {string[]} The mail that has joined the conversation since the model last answered. */
  #unanswered = [];

  /** @param {Runs} runs */
  constructor(runs) {
    this.#runs = runs;
  }

  /**
   * @param {Mail} mail
   * @param {() => Promise<boolean>} submit It says whether Claude Code has taken the mail's text as a prompt.
   */
  async follow(mail, submit) {
    /** @type {Prompt} */
    const prompt = { submitted: mail, mail, stage: "queued" };
    this.#unread.add(prompt);
    if (await submit().catch(() => false)) {
      prompt.stage = "taken";
      return true;
    }
    this.#unread.delete(prompt);
    this.#runs.received(prompt.mail);
    return false;
  }

  /**
   * Lets a prompt that has this mail already stand for it.
   * @param {Mail} mail
   * @returns {string | undefined} What that prompt lacks, which the caller must add. Undefined if there is no such prompt.
   */
  merge(mail) {
    const prompt = [...this.#unread].find((it) => it.mail.ids.some((id) => mail.ids.includes(id)));
    if (!prompt) return undefined;
    const known = partsOf(prompt.mail).map(identityOf);
    const added = partsOf(mail).filter((part) => !known.includes(identityOf(part)));
    prompt.mail = {
      ...mail,
      number: Math.max(prompt.mail.number, mail.number),
      ids: [...new Set([...prompt.mail.ids, ...mail.ids])],
      text: [prompt.mail.text, ...added].join("\n\n"),
    };
    if (prompt.stage === "handed") this.#runs.handed(mail);
    return added.join("\n\n");
  }

  /** @param {string} text Mail that rides on a person's prompt, or on a tool's result. */
  rides(text) {
    this.#unanswered.push(text);
  }

  /** The model has answered, or its turn is over. */
  forgetUnanswered() {
    this.#unanswered = [];
  }

  /**
   * What to add to a compaction's summary, so that the next model call has all of its mail, and none of it twice.
   * @param {string} text What the team sends after a compaction. It repeats the request under way.
   * @param {boolean} keepsLastMessages Or else only the model that wrote the summary has read the latest mail.
   */
  besideSummary(text, keepsLastMessages) {
    this.hand();
    const latest = this.#latest();
    const added = partsOf({ text }).filter((part) => !latest.some((it) => idOf(it) && idOf(it) === idOf(part)));
    return [...added, ...(keepsLastMessages ? [] : latest)].filter(Boolean);
  }

  /** After a compaction, the team itself repeats the requests. */
  latestExceptRequests() {
    return this.#latest()
      .filter((part) => !REQUEST.test(part))
      .join("\n\n");
  }

  /** The frames and notes that have come since the model last answered. */
  #latest() {
    const parts = new Set(this.#unanswered.flatMap((text) => partsOf({ text })));
    return [...parts].filter((part) => !part.startsWith(NEWS));
  }

  /** Each host counts its mail anew. */
  hostChanged() {
    for (const { mail } of this.#unread) mail.number = 0;
  }

  /** A prompt that is on its way outlasts its conversation, but what was added beside it does not. */
  conversationChanged() {
    this.forgetHanded();
    this.forgetUnanswered();
    for (const prompt of this.#unread) prompt.mail = { ...prompt.submitted, number: prompt.mail.number };
  }

  /** Call this when what was taken can wait no longer: a turn begins, or is cut short. */
  hand() {
    for (const prompt of this.#at("taken")) {
      prompt.stage = "handed";
      this.#runs.handed(prompt.mail);
      this.#unanswered.push(prompt.mail.text);
    }
  }

  modelCalled() {
    this.hand();
    this.forgetHanded();
  }

  /** Their turn is over. Mail that is not reported as seen comes again. */
  forgetHanded() {
    for (const prompt of this.#at("handed")) this.#unread.delete(prompt);
  }

  /**
   * The ids of the mail that a turn has left in the conversation, though it was stopped before its next model call.
   * @param {() => Promise<{ text: string }[]>} readConversation
   */
  async leftInConversation(readConversation) {
    const handed = this.#at("handed");
    if (handed.length === 0) return [];
    const messages = (await readConversation().catch(() => [])).slice(-LAST_MESSAGES);
    const isThere = (/** @type {string} */ part) => messages.some(({ text }) => text.includes(part));
    return handed.filter(({ mail }) => partsOf(mail).every(isThere)).flatMap(({ mail }) => mail.ids);
  }

  /** @param {Prompt["stage"]} stage */
  #at(stage) {
    return [...this.#unread].filter((prompt) => prompt.stage === stage);
  }
}

/**
 * Its frames, notes and news. Each line of a teammate's is quoted, so none of these has an empty line.
 * @param {{ text: string }} mail
 */
function partsOf({ text }) {
  return text.split("\n\n");
}

/** @param {string} part */
function idOf(part) {
  return FRAME.exec(part)?.[1];
}

/**
 * A frame that comes again may have another age or attempt in its first line.
 * @param {string} part
 */
function identityOf(part) {
  const id = idOf(part);
  return id ? id + part.slice(part.indexOf("\n")) : part;
}
