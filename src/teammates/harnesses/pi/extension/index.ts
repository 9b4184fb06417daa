// The entry point of the extension that makes Pi a teammate. The host decides everything, and this draws and reports.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { PiPipe } from "./pipe.ts";
import type { Lasting } from "./session.ts";

/** Raise this when `Lasting` changes, since /reload after an upgrade finds what the older version has left. */
const SHAPE = 2;

/** `python` runs the host. `loader` is the address of the file that loaded the extension. */
export default async function teammates(pi: ExtensionAPI, python: string, loader: string): Promise<void> {
  // Pi runs this module anew at /reload and for each session, so what must outlast that is kept in a global.
  const globals = globalThis as { teammates?: Lasting & { shape?: number } };
  globals.teammates ??= {
    shape: SHAPE,
    loader,
    pipe: new PiPipe(python, { ...process.env }), // the host's start then overlaps the rest of Pi's
    receipts: new Map(),
    showsAges: false,
    toolsAreCached: false,
    isHeadless: "TEAM_HEADLESS" in process.env,
  };
  if (globals.teammates.shape !== SHAPE) {
    pi.on("session_start", (_, ctx) => ctx.ui.notify("teammates was upgraded. Restart Pi to rejoin.", "warning"));
    return;
  }
  if (globals.teammates.loader !== loader) return; // a second copy would clash on the flags, and Pi would exit
  delete process.env.TEAM_TOKEN; // the host has it, and the agent's shell must not, even if Pi never joins
  delete process.env.TEAM_URL; // it may hold a password
  delete process.env.TEAM_HEADLESS; // it is not meant for a Pi that the model starts

  pi.registerFlag("team-channel", { type: "string", description: "Join this team" });
  pi.registerFlag("agent-name", { type: "string", description: "Your name on the team" });
  pi.registerFlag("team-new", { type: "boolean", description: "Archive the team's data, and start afresh" });

  // The first model call waits for the host, so the rest of the extension is loaded while the host is starting.
  const { Session } = await import("./session.ts");
  new Session(pi, globals.teammates).register();
}
