// OpenCode's events, told to the host loop.

import { spawn } from "node:child_process";
import { dirname } from "node:path";
import { Relay } from "../../host/relay.js";

const ASIDES = ["title", "compaction", "summary"]; // OpenCode's own model calls
const FAILURES = { ContextOverflowError: "overflow", ProviderAuthError: "login" };
const START_SECONDS = 30;
const PATCHED = /^\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$/gm;

function open([program, ...args]) {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"], detached: true });
  const output = child.stdout.setEncoding("utf8")[Symbol.asyncIterator]();
  child.on("error", () => {});
  child.stdin.on("error", () => {});
  return { write: (text) => child.stdin.write(text), read: async () => (await output.next()).value };
}

function errorOf({ name, data }) {
  const text = [name, data?.statusCode, data?.message].filter(Boolean).join(" ");
  const silent = !data?.message && ["APIError", "UnknownError"].includes(name);
  return { text, failure: FAILURES[name], status: data?.statusCode, retryable: Boolean(data?.isRetryable || silent) };
}

export const Team = async ({ client }) => {
  if (!process.env.TEAM_HOST) return {}; // an OpenCode that a member has started
  const chosen = JSON.parse(process.env.TEAM_HOST);
  const [providerID, ...modelID] = chosen.model?.split("/") ?? [];
  let seat = { tools: chosen.tools }; // OpenCode asks for the tools once, even if we have no seat by then
  let session; // the conversation that has the seat
  let voice = {}; // its agent and model: a message without them would move a Plan session to Build
  let run; // the one under way: its outcome, and its text or error, so far
  let waking; // mail on its way to start a run
  const dialogs = new Set();
  const subagents = new Map(); // the conversation's own, and whether each is at work
  const counted = new Set();
  const warnings = new Map();

  const data = async (request) => {
    const { data, error } = await request;
    if (error) throw new Error(error.data?.message ?? JSON.stringify(error));
    return data;
  };

  function follow(id) {
    if (id !== session) relay.tell("new_session", { session: id, remembers: !session });
    if (id !== session) subagents.clear();
    session = id;
  }

  const show = () => client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: session } } });

  /** Until its human types, OpenCode does not say which conversation is on the screen, and may have none. */
  async function findSession() {
    const roots = chosen.latest ? (await data(client.session.list())).filter((it) => !it.parentID) : [];
    const id = chosen.session ?? roots.sort((a, b) => b.time.updated - a.time.updated)[0]?.id;
    const said = id ? await data(client.session.messages({ path: { id } })) : [];
    const last = said.findLast(({ info }) => info.role === "user")?.info;
    const model = providerID ? { providerID, modelID: modelID.join("/") } : last?.model;
    voice = { agent: chosen.agent ?? last?.agent, model };
    seat = (await relay.ask("seat")) ?? seat; // with today's teammates
    follow(id ?? (await data(client.session.create({ body: {} }))).id);
    // The terminal UI starts listening some seconds after we do, and does not say when.
    const starting = process.uptime() < START_SECONDS;
    for (let s = 1; starting && s < START_SECONDS; s *= 2) setTimeout(() => show().catch(() => {}), s * 1000).unref();
  }

  /** Resolves when the run is over, or with `noReply` as soon as the message is stored. */
  function prompt(parts, noReply) {
    return data(client.session.prompt({ path: { id: session }, body: { ...voice, parts, noReply } }));
  }

  async function send({ files, text }, noReply) {
    const allow = { permission: "external_directory", action: "allow" };
    const permission = files.map((file) => ({ ...allow, pattern: `${dirname(file)}/*` }));
    if (files.length) await data(client.session.update({ path: { id: session }, body: { permission } }));
    await prompt([{ type: "text", text, metadata: { team: true } }], noReply);
  }

  async function wake(mail) {
    const unread = () => waking === mail || (relay.received === mail.number && relay.unproven.length && !run);
    let problem = "OpenCode started no run";
    waking = mail;
    try {
      if (!session) await findSession();
      await show();
      await send(mail, false);
      if (unread()) await prompt([], false); // it joined a run that was just ending
    } catch (error) {
      problem = String(error);
    }
    if (!unread()) return;
    waking = undefined;
    relay.handed(mail);
    relay.failed({ text: problem });
  }

  const relay = new Relay({
    open: () => open(chosen.argv),
    after: (ms, action) => setTimeout(action, ms).unref(),
    async started() {
      await relay.join(session ?? chosen.session ?? null);
      if (run) relay.tell("run_started", { by_human: false });
      relay.tell("ready");
    },
    inject: wake,
    stop: () => client.session.abort({ path: { id: session } }),
    seat: (taken) => (seat = taken),
    notify: ({ text }) => client.tui.showToast({ body: { message: text, variant: "warning" } }).catch(() => {}),
  });
  await relay.start();

  function observe(type, it) {
    if (/^(permission|question)\.(asked|replied|rejected)$/.test(type)) {
      if (type.endsWith("asked")) dialogs.add(it.id);
      else dialogs.delete(it.requestID);
      // After a no, OpenCode ends the run and awaits its human's word, unless they gave the model a reason.
      const refused = it.reply === "reject" || type.endsWith("rejected");
      if (refused && run && it.sessionID === session) run.outcome = "aborted";
      relay.tell("blocked", { why: dialogs.size ? "waiting for its human: a dialog is open" : null });
    } else if (type === "message.part.updated" && it.part.type === "step-finish" && !counted.has(it.part.id)) {
      counted.add(it.part.id);
      relay.tell("usage", { tokens: it.part.tokens.total ?? null, cost: it.part.cost });
    } else if (type === "session.created" && session && it.info.parentID === session) {
      subagents.set(it.info.id, true);
    } else if (type === "session.status" && subagents.has(it.sessionID)) {
      subagents.set(it.sessionID, it.status.type !== "idle");
    } else if (!session || it.sessionID !== session) {
      return;
    } else if (type === "session.status" && it.status.type !== "idle" && !run) {
      run = { outcome: "ok", text: "" };
      relay.tell("run_started", { by_human: false });
    } else if (type === "session.error") {
      const outcome = it.error.name === "MessageAbortedError" ? "aborted" : "failed";
      run &&= { outcome, text: "", error: errorOf(it.error) };
    } else if (type === "session.idle" && run) {
      dialogs.clear();
      counted.clear();
      relay.tell("blocked", { why: null });
      if (run.outcome === "failed") relay.failed(run.error);
      else relay.ended(run.outcome, run.text, [...subagents.values()].includes(true));
      run = undefined;
    } else if (type === "session.compacted") {
      relay.tell("compacted");
    } else if (type === "session.deleted") {
      relay.tell("new_session", { session: null });
      session = chosen.session = chosen.latest = undefined;
    }
  }

  const tool = ({ name, description, parameters }) => ({
    description,
    args: parameters.properties,
    execute: async (args, { sessionID }) => (await relay.callTool(name, args, sessionID !== session)).text,
  });

  return {
    tool: Object.fromEntries(seat.tools.map((it) => [it.name, tool(it)])),
    event: async ({ event }) => observe(event.type, event.properties),
    dispose: () => relay.quit(),

    async "tool.definition"({ toolID }, output) {
      const found = seat.tools.find((it) => it.name === toolID);
      if (found) Object.assign(output, { description: found.description, jsonSchema: found.parameters });
    },

    async "experimental.chat.system.transform"({ sessionID }, output) {
      if (sessionID === session && seat.brief) output.system.push(seat.brief);
    },

    async "shell.env"(_, output) {
      output.env.TEAM_HOST = "";
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      if (waking && parts[0]?.text === waking.text) {
        relay.handed(waking);
        waking = undefined;
      }
      if (parts.every((part) => part.synthetic || part.metadata?.team)) return;
      if (sessionID !== session && (await client.session.get({ path: { id: sessionID } })).data?.parentID) return;
      if (sessionID !== session) [run, seat] = [undefined, (await relay.ask("seat")) ?? seat];
      follow(sessionID);
      voice = { agent: message.agent, model: message.model, variant: message.model?.variant };
      const mail = await relay.step(true);
      const id = `${parts.at(-1).id}t`;
      if (mail) parts.push({ id, sessionID, messageID: message.id, type: "text", text: mail.text, synthetic: true });
    },

    async "chat.params"({ sessionID, agent }) {
      if (sessionID !== session || ASIDES.includes(agent)) return;
      run = { outcome: "ok", text: "" };
      relay.calling();
    },

    async "experimental.text.complete"({ sessionID }, { text }) {
      if (sessionID === session && run?.outcome === "ok") run.text = text;
    },

    async "tool.execute.before"({ tool, callID }, { args }) {
      const patched = [...String(args.patchText ?? "").matchAll(PATCHED)].map((found) => found[1].trim());
      for (const path of ["edit", "write"].includes(tool) ? [String(args.filePath)] : patched) {
        const claim = await relay.ask("edit", { path });
        if (claim?.verdict === "stop") throw new Error(claim.text);
        if (claim?.verdict === "warn") warnings.set(callID, claim.text);
      }
    },

    async "tool.execute.after"({ sessionID, callID }, output) {
      if (warnings.has(callID)) output.output += `\n\n${warnings.get(callID)}`;
      warnings.delete(callID);
      const mail = sessionID === session && (await relay.step(false));
      if (mail) await send(mail, true).catch(() => (relay.unproven = []));
    },
  };
};
