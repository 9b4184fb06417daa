// The two functions that `Pipe` must be given, for a harness that runs on Node or Bun.

/** @import { Socket } from "node:net" */
/** @import { After, HostProcess, Output } from "./pipe.js" */

import { spawn } from "node:child_process";

/**
 * Starts a host process. `keepHarnessAlive(false)` lets the harness exit while that process still runs.
 * @param {string[]} argv
 * @param {Output} output
 * @param {NodeJS.ProcessEnv} [env]
 * @returns {HostProcess & { keepHarnessAlive(keep: boolean): void }}
 */
export function spawnHost([program, ...args], output, env) {
  // It is detached, so that Ctrl-Z cannot stop it while it holds the store's lock.
  const child = spawn(program, args, { env, detached: true });
  let startError = "";
  child.on("error", (error) => {
    startError = error.message;
  });
  child.stdin.on("error", () => {}); // the process has died, which "close" reports
  child.stdout.setEncoding("utf8").on("data", output.stdout);
  child.stderr.setEncoding("utf8").on("data", output.stderr);
  child.on("close", (code, signal) => output.ended(startError || String(signal ?? code)));
  return {
    write: (text) => child.stdin.write(text),
    kill: () => child.kill("SIGKILL"),
    keepHarnessAlive(keep) {
      const sockets = /** @type {Socket[]} */ ([child.stdin, child.stdout, child.stderr]);
      for (const handle of [child, ...sockets]) {
        if (keep) handle.ref();
        else handle.unref();
      }
    },
  };
}

/**
 * Sets a timer that does not keep the harness from exiting.
 * @type {After}
 */
export function after(ms, action) {
  const timer = setTimeout(action, ms).unref();
  return { cancel: () => clearTimeout(timer) };
}
