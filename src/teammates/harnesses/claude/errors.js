// Says of which class a failed model call is.

/** @import { EngineInterface } from "claude-code" */
/** @import { RunError } from "../../host/runs.js" */

/**
 * Claude Code's names for failures. For any other, such as `invalid_request`, the host reads the error's text.
 * @type {Record<string, RunError["failure"]>}
 */
export const FAILURES = {
  authentication_failed: "login",
  oauth_org_not_allowed: "login",
  account_on_hold: "login",
  verification_required: "login",
  cloud_credential_error: "login",
  billing_error: "credit",
  rate_limit: "limit",
  overloaded: "outage",
  server_error: "outage",
  model_not_found: "model",
  max_output_tokens: "other",
};

/** @type {[RegExp, RunError["failure"]][]} Claude Code's own words for failures, which have no status in them. */
const WORDINGS = [
  [/^You've (hit|reached) your|^You're out of|limiting requests/i, "limit"],
  [/^There's an issue with the selected model/i, "model"],
  [/experiencing high load/i, "outage"],
];

/**
 * The error with which a turn has ended, where the guard keeps `classic.StopFailure` from us. Claude Code puts its
 * text in the conversation, as if the model had said it.
 * @param {EngineInterface} $
 * @returns {Promise<RunError>}
 */
export async function lastError($) {
  const last = (await $.session.messages()).at(-1);
  const text = last?.role === "assistant" ? last.text : "";
  return { text, failure: WORDINGS.find(([wording]) => wording.test(text))?.[1] };
}
