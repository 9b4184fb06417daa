// Keeps count of what the model has left running in the background, and whose end will wake it.

/** @import { EngineInterface } from "claude-code" */

/** @type {Set<string>} The ids of the commands and monitors that have been started, and not been seen to end. */
const running = new Set();
/** When the model has asked to be woken. */
let wakeAt = 0;
let hasSetTimer = false;

/**
 * @param {string} tool
 * @param {unknown} result Of a call that has succeeded.
 */
export function noteResult(tool, result) {
  /** @type {{ backgroundTaskId?: string, taskId?: string, task_id?: string, scheduledFor?: number }} */
  const fields = Object(result);
  if (fields.backgroundTaskId) running.add(fields.backgroundTaskId);
  if (tool === "Monitor" && fields.taskId) running.add(fields.taskId);
  if (tool === "TaskStop" && fields.task_id) running.delete(fields.task_id);
  if (tool === "ScheduleWakeup") wakeAt = fields.scheduledFor ?? 0;
  if (tool === "CronCreate") hasSetTimer = true;
}

/** @param {string} text Of Claude Code's own notice to the model. That of a job's end has a status. */
export function noteNotice(text) {
  for (const notice of text.split("<task-notification>")) {
    const id = /<task-id>(.+?)<\/task-id>/.exec(notice)?.[1];
    if (id && notice.includes("<status>")) running.delete(id);
  }
}

/**
 * For where the guard keeps Claude Code's own list, which comes with `classic.Stop`, from us.
 * @param {EngineInterface} $
 */
export async function hasJobs($) {
  if (running.size > 0 || wakeAt > Date.now()) return true;
  if ((await $.agent.list()).some(({ status }) => ["pending", "running", "waiting"].includes(status))) return true;
  if (!hasSetTimer) return false;
  const { result } = await $.tool.call({ tool: "CronList" });
  return Object(result).jobs?.length > 0;
}

/** @param {EngineInterface} $ */
export async function stopJobs($) {
  for (const id of [...running]) await stop($, id);
}

/**
 * When we abort a turn, Claude Code does not end the command under way, but moves it to the background.
 * @param {EngineInterface} $
 * @param {unknown} result Of a call in that turn.
 */
export function stopIfLeftRunning($, result) {
  const id = Object(result).backgroundTaskId;
  if (id) $.clock.after(0, () => stop($, id)); // outside the call's hook, which is aborted too
}

/**
 * A command that is stopped in this way does not wake the model, as one that is killed would.
 * @param {EngineInterface} $
 * @param {string} id
 */
async function stop($, id) {
  running.delete(id);
  await $.tool.call({ tool: "TaskStop", task_id: id }).catch(() => {}); // it may be over
}
