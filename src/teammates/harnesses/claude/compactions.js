// Finds out that the conversation has been compacted, where the guard keeps `session.compact` from us.

/** @import { EngineInterface } from "claude-code" */

const FEW_MESSAGES = 50; // more than a compaction leaves

/** How many messages the last model call had. */
let lastCount = 0;
/** @type {string | undefined} The first of them, if they were few. */
let lastOpening;
/** @type {string | undefined} How the conversation began when the person typed /compact. */
let beginning;

/**
 * Only its words say so. If those change, mail is repeated where it need not be, and none is lost.
 * @param {readonly object[]} summary
 */
export function keepsLastMessages(summary) {
  return /messages after this summary.{0,99}kept verbatim/.test(JSON.stringify(summary));
}

/** The conversation is another, or its compaction is known of. */
export function forgetConversation() {
  lastCount = 0;
  lastOpening = undefined;
  beginning = undefined;
}

/**
 * A long conversation shrinks. One of a few huge messages may not, but it opens with other words.
 * @param {EngineInterface} $
 * @param {number} messageCount Of the model call that is about to be made.
 */
export async function hasCompactedSinceLastCall($, messageCount) {
  const opening = messageCount < FEW_MESSAGES ? (await $.session.messages())[0]?.text : undefined;
  const opensOtherwise = opening !== undefined && lastOpening !== undefined && opening !== lastOpening;
  const hasShrunk = messageCount < lastCount;
  lastCount = messageCount;
  lastOpening = opening;
  beginning = undefined;
  return hasShrunk || opensOtherwise;
}

/** @param {EngineInterface} $ */
export async function expectCompaction($) {
  beginning = await beginningOf($);
}

/**
 * Ask whenever Claude Code comes to rest. The compaction may have failed, or may not have begun yet.
 * @param {EngineInterface} $
 */
export async function hasCompactedAsTyped($) {
  if (beginning === undefined) return false;
  const now = await beginningOf($);
  return beginning !== undefined && beginning !== now; // it may have become known meanwhile
}

/** @param {EngineInterface} $ */
async function beginningOf($) {
  return JSON.stringify((await $.session.messages()).slice(0, 2));
}
