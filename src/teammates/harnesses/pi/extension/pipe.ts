// The pipe as Pi uses it: with Pi's own calls, and with a host that does not always keep Pi from exiting.

import { after, spawnHost } from "../../../host/node.js";
import { type Listener, Pipe } from "../../../host/pipe.js";
import type { PiCalls, PiPush } from "./schema.d.ts";

export class PiPipe extends Pipe<PiCalls, PiPush> {
  private host?: ReturnType<typeof spawnHost>;
  /** Pi also loads extensions for `pi --help`. It then begins no session, and must be free to exit with no word. */
  private sessionHasBegun = false;

  /** Starts the host. `env` is Pi's as the user gave it, before anything was changed for the agent's shell. */
  constructor(python: string, env: NodeJS.ProcessEnv) {
    super((output) => {
      // -P keeps the agent's folder off the import path.
      this.host = spawnHost([python, "-P", "-m", "teammates.pi_host"], output, env);
      this.host.keepHarnessAlive(this.sessionHasBegun);
      return this.host;
    }, after);
    this.start();
  }

  override listen(listener: Listener<PiPush> | undefined): void {
    this.sessionHasBegun = true;
    this.host?.keepHarnessAlive(true);
    super.listen(listener);
  }
}
