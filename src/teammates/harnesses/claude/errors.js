// Says of which class a failed model call is.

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
