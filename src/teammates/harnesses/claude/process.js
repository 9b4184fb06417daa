// Runs the host as a child of Claude Code's.
//
// Where there are managed settings, Claude Code's guard refuses to hand a process any text that repeats a call of the
// model's which has not been allowed. We keep to that: such a line is sent without the model's words, or not at all.

/** @import { EngineInterface } from "claude-code" */
/** @import { HostProcess, Output } from "../../host/pipe.js" */

/**
 * @param {EngineInterface} $
 * @param {string[]} argv
 * @param {Output} output
 * @returns {HostProcess}
 */
export function spawnHost($, argv, output) {
  const opened = $.process.open({ argv });
  let unfinished = ""; // only whole lines are passed on, since a refusal may be put between any two
  opened
    .then(async ({ token }) => {
      while (true) {
        const piece = await $.process.read({ token });
        if ("exit" in piece) return String(piece.exit.signal ?? piece.exit.code);
        if (!("text" in piece)) continue;
        if (piece.stream === "stderr") output.stderr(piece.text);
        else {
          const text = unfinished + piece.text;
          const end = text.lastIndexOf("\n") + 1;
          unfinished = text.slice(end);
          output.stdout(text.slice(0, end));
        }
      }
    })
    .catch(String)
    .then(output.ended);

  /** @param {string} text */
  const send = (text) => opened.then(({ token }) => $.process.send({ token, text }));

  /** @param {string} line */
  const write = (line) =>
    send(line).catch(async (error) => {
      const call = JSON.parse(line);
      const fact = withoutWords(call);
      if (fact) await send(`${JSON.stringify(fact)}\n`);
      else if (call.call) output.stdout(`${JSON.stringify(refusal(call, error))}\n`);
    });

  // Whatever else fails here does so because the process has ended, which the loop above reports.
  let written = Promise.resolve();
  return {
    write: (line) => {
      written = written.then(() => write(line)).catch(() => {});
    },
    kill: () => opened.then(({ token }) => $.process.signal({ token, signal: "SIGKILL" })).catch(() => {}),
  };
}

/**
 * What is left of a fact that the host must hear of in any case.
 * @param {{ type: string, tool?: { name: string } }} call
 */
function withoutWords(call) {
  if (call.type === "run_ended" || call.type === "run_failed") return { ...call, text: "" };
  if (call.tool) return { ...call, tool: { name: call.tool.name, arguments: {} } };
  return undefined;
}

/**
 * The result of a call that never reached the host.
 * @param {{ type: string, call: number }} call
 * @param {unknown} error
 */
function refusal(call, error) {
  const text = `Not done, since Claude Code did not pass it on. If it quotes a refused call, reword it. (${error})`;
  return { type: "result", call: call.call, value: call.type === "tool" ? { text, failed: true } : null };
}
