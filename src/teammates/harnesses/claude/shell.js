// Tells whether a shell command would act as the member. A subagent's shell has the same variables as its member's.
// So we go by the command's words, and cannot see into a script.

/** @import { ToolCallInput } from "claude-code" */

/** The commands of `team` that act as the member. */
export const ACTING = [
  ...["ask", "tell", "reply", "resolve", "cancel", "retry", "recv", "wait", "join", "leave", "label", "auto"],
  ...["attach", "detach", "peer", "share", "watch", "plan", "land", "claim", "release"],
];
/** Those of them that only show a setting, unless they are given one. */
const SETTINGS = ["label", "auto", "watch"];
const WITH_VALUE = ["--as", "--team"];
/** What may stand before a program's name. */
const LEADING = /^(\w+=.*|[!{]|-.*|[\d.]+[smh]?|if|then|elif|else|while|until|do|env|exec|time|timeout|nohup|xargs)$/s;
// In order: a here-document, with the rest of its first line; a comment; a word; and what ends a command.
const PIECE = new RegExp(
  [
    String.raw`(?<!<)<<-?\s*\\?["']?(?<end>\w+)["']?(?<line>[^\n]*)\n.*?(?:^\s*\k<end>$|(?![^]))`,
    String.raw`#[^\n]*`,
    String.raw`(?<word>(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|()<>\x60'"\\])+)`,
    String.raw`[;&|()\x60\n]`,
  ].join("|"),
  "gms",
);

/**
 * @param {string} name The member's.
 * @param {ToolCallInput} call
 */
export function speaksAs(name, call) {
  return call.tool === "Bash" && commandsIn(String(call.command)).some((words) => actsAs(name, words));
}

/**
 * The words of each simple command, without their quotes.
 * @param {string} text
 * @returns {string[][]}
 */
function commandsIn(text) {
  /** @type {string[][]} */
  const commands = [[]];
  for (const { groups } of text.replaceAll("\\\n", "").matchAll(PIECE)) {
    if (groups?.word) commands.at(-1)?.push(groups.word.replace(/["'\\]/g, ""));
    else commands.push(...(groups?.line ? commandsIn(groups.line) : []), []);
  }
  return commands;
}

/**
 * @param {string} name
 * @param {string[]} words
 */
function actsAs(name, words) {
  const start = words.findIndex((word) => !LEADING.test(word));
  if (!/(^|\/)team$/.test(words[start] ?? "")) return false;
  const args = words.slice(start + 1).flatMap((word) => (word.startsWith("--as=") ? ["--as", word.slice(5)] : [word]));
  const as = args.includes("--as") ? (args[args.indexOf("--as") + 1] ?? name) : name;
  const isAnother = as.toLowerCase() !== name.toLowerCase() && !as.includes("$");
  if (isAnother || args.includes("--help") || args.includes("-h")) return false;
  const named = args.filter((word, at) => !word.startsWith("-") && !WITH_VALUE.includes(args[at - 1] ?? ""));
  const [command = "", action = "list"] = named;
  if (SETTINGS.includes(command) && action === "list") return false;
  return ACTING.includes(command) || args.includes("--mark-read");
}
