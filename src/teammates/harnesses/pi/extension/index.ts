// teammates inside Pi. Every decision is Python's; this relays between it and Pi, and follows Pi's sessions.

import type { ExtensionAPI, ExtensionContext, SessionStartEvent } from "@earendil-works/pi-coding-agent";
import type { Card, Live } from "./cards.ts";
import { Child, type Fields } from "./child.ts";
import { type Details, MAIL, Runs } from "./runs.ts";
import { CARD, Screen } from "./screen.ts";
import { guardEdits, offerTools } from "./tools.ts";

const SEAT = "team-seat"; // a session entry, from which a resumed conversation knows who it was
const NO_TOOLS = "Pi's --tools option leaves out the team_* tools";

/** Pi runs this module anew at /reload and for each session. The seat and its process must outlast that. */
interface Lasting extends Live {
  loader: string;
  env: NodeJS.ProcessEnv;
  child?: Child;
  seat?: Fields;
  /** The model has been sent today's tools. To change their descriptions now would void the provider's cache. */
  cached?: boolean;
}

export default function teammates(pi: ExtensionAPI, python: string, loader: string): void {
  const world = globalThis as { teammates?: Lasting };
  const lasting: Lasting = (world.teammates ??= { loader, env: { ...process.env }, receipts: new Map(), ages: false });
  if (lasting.loader !== loader) return; // a second copy would clash on the flags, and Pi would exit
  delete process.env.TEAM_TOKEN; // even if Pi never joins; Python has it from `lasting.env`
  delete process.env.TEAM_HEADLESS; // it is not for a Pi that the model starts

  pi.registerFlag("team-channel", { type: "string", description: "Join this team" });
  pi.registerFlag("agent-name", { type: "string", description: "Your name on the team" });
  pi.registerFlag("team-new", { type: "boolean", description: "Archive the team's data, and start afresh" });

  let ctx: ExtensionContext;
  let opening: Promise<unknown> = Promise.resolve();
  let modelSet: Promise<unknown> = Promise.resolve();
  // Once every extension has begun its session. A run that we started sooner would cost Pi its command line's prompt.
  const started = new Promise((resolve) => pi.on("resources_discover", () => void setTimeout(resolve)));
  const child = () => (lasting.child ??= new Child(python, lasting.env));
  const joined = () => Boolean(lasting.seat?.name);
  const screen = new Screen(pi, () => opening.then(child), lasting);
  const runs = new Runs(pi, child, prepare, joined);
  child(); // Python's start then overlaps the rest of Pi's
  guardEdits(pi, () => (joined() ? child() : undefined));

  async function prepare(): Promise<string | undefined> {
    await opening;
    await modelSet;
    if (!lasting.cached && joined()) offer(await child().ask("seat"));
    lasting.cached = true;
    return lasting.seat?.brief;
  }

  function offer(seat?: Fields): void {
    if (!seat) return;
    offerTools(pi, child(), seat.tools, lasting.seat?.tools ?? []);
    lasting.seat = seat;
  }

  /** Python has joined or left, or holds the same seat again after a restart or a compaction. */
  function seated(seat: Fields): void {
    const same = lasting.seat && seat.name === lasting.seat.name && seat.team === lasting.seat.team;
    if (!same || !lasting.cached) offer(seat);
    if (!same) {
      lasting.cached = false;
      setModel(seat.model);
    }
    if (seat.taken) runs.report();
    settle(seat);
  }

  /** Bring Pi's session into line with the seat. Only then may mail come. */
  function settle(seat: Fields): void {
    for (const [name, value] of Object.entries<string | null>(seat.environment)) {
      if (value === null) delete process.env[name];
      else process.env[name] = value;
    }
    const [saved, now] = [transcript().seat, seat.name ? { team: seat.team, name: seat.name } : {}];
    if (JSON.stringify(saved) !== JSON.stringify(now)) pi.appendEntry(SEAT, now);
    screen.seated(joined());
    if (!joined()) return;
    if (!pi.getActiveTools().includes("team_reply")) child().tell("blocked", { why: NO_TOOLS });
    else if (ctx.hasUI) started.then(() => child().tell("ready")); // a one-shot `pi -p` is never woken
  }

  function setModel({ provider, id, thinking }: Fields = {}): void {
    const fits = (it: { provider: string; id: string }) =>
      provider ? it.provider === provider && (!id || it.id === id) : [it.id, `${it.provider}/${it.id}`].includes(id);
    modelSet = (async () => {
      const model = [ctx.model ?? [], ctx.modelRegistry.getAvailable()].flat().find(fits);
      if ((provider || id) && !(model && (await pi.setModel(model)))) {
        const wanted = JSON.stringify([provider, id].filter(Boolean).join("/"));
        screen.warn(`persona.yaml asks for the model ${wanted}, which Pi does not know or has no key for.`);
      }
      if (thinking) pi.setThinkingLevel(thinking);
    })().catch((error) => screen.warn(String(error)));
  }

  /** What this conversation holds of the team: its seat, the messages that its model has read, and its cards. */
  function transcript() {
    const found = { seat: {} as Fields, known: [] as string[], shown: [] as string[] };
    for (const entry of ctx.sessionManager.getBranch()) {
      if (entry.type === "custom_message" && entry.customType === MAIL) {
        found.known.push(...(entry.details as Details).ids);
        found.shown.push(...(entry.details as Details).ids);
      } else if (entry.type === "custom" && entry.customType === SEAT) found.seat = entry.data as Fields;
      else if (entry.type === "custom" && entry.customType === CARD) found.shown.push((entry.data as Card).id ?? "");
    }
    return { ...found, shown: found.shown.filter(Boolean) };
  }

  const place = () => ({ folder: ctx.cwd, session: ctx.sessionManager.getSessionId(), shown: transcript().shown });

  /** Tell a new process where it is, and let it take its seat. */
  async function open(how: string, fields: Fields): Promise<void> {
    child().tell("open", { ...place(), screen: ctx.hasUI, attended: ctx.mode === "tui" });
    await child().ask(how, fields);
    const seat = await child().ask("seat");
    if (!lasting.seat) offer(seat);
    else if (seat && !seat.name && joined()) seated(seat); // the name went to another while we were away
  }

  async function begin(reason: SessionStartEvent["reason"]): Promise<void> {
    const seat = lasting.seat;
    if (!seat) {
      const [team, name] = ["team-channel", "agent-name"].map((flag) => pi.getFlag(flag) ?? null);
      return open("join", { team, name, new: Boolean(pi.getFlag("team-new")), saved: transcript().seat });
    }
    offer(seat);
    if (reason === "new") setModel(seat.model);
    if (reason !== "reload") {
      lasting.cached = false;
      child().tell("switch", { ...place(), known: transcript().known });
    }
    if (joined()) settle(seat);
    else if (reason !== "reload") await child().ask("rejoin", { saved: transcript().seat });
  }

  const effects: Record<string, (fields: any) => void> = {
    inject: (mail) => runs.receive(mail, ctx),
    stop: () => runs.stop(ctx),
    // Only a command may begin a conversation, so the process that drives a headless Pi is asked to.
    start_over: () => ctx.ui.setStatus("team-overflow", "The context is full."),
    seat: seated,
    notify: ({ text }) => screen.warn(text),
    stirred: () => screen.stirred(),
  };

  // Pi does not wait for Python here. Whatever needs it awaits `opening`.
  pi.on("session_start", (event, context) => {
    ctx = context;
    screen.open(ctx);
    opening = begin(event.reason).catch((error) => screen.warn(String(error)));
    child().listen({
      effect: (name, fields) => effects[name]?.(fields),
      died: (why) => screen.warn(`The team's process ended (${why}). It is being started again.`),
      restarted() {
        const { team, name } = lasting.seat ?? {};
        opening = (lasting.seat ? open("rejoin", { saved: { team, name } }) : begin("startup")).catch(() => {});
      },
    });
  });

  pi.on("session_shutdown", async (event) => {
    screen.close();
    const resident = lasting.child;
    if (!resident) return;
    await runs.close();
    resident.listen(undefined);
    if (event.reason === "quit") await resident.stop();
  });

  pi.on("session_compact", async () => {
    lasting.cached = false;
    runs.compacted();
    await child().ask("compacted");
    lasting.cached = runs.by !== undefined;
  });

  pi.on("session_tree", () => {
    runs.giveBack();
    child().tell("switch", { ...place(), known: transcript().known });
  });
}
