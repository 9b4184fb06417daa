// The parts of Claude Code's mod that need no Claude Code.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Prompts } from "../../src/teammates/harnesses/claude/prompts.js";
import { runsTeamCommand } from "../../src/teammates/harnesses/claude/tools.js";
import { Runs } from "../../src/teammates/host/runs.js";

const frame = (id, marks = "") => `[team task id=${id} from=ana${marks}]\n| Do it.\n[end ${id}.]`;
const mailOf = (number, ids, marks) => ({ number, ids, text: ids.map((id) => frame(id, marks)).join("\n\n") });

async function withPromptTaken() {
  const seen = [];
  const runs = new Runs({ tell: (_, { ids }) => seen.push(...ids) });
  const prompts = new Prompts(runs);
  await prompts.follow(mailOf(1, ["a"]), async () => true);
  const callModel = () => {
    prompts.modelCalled();
    runs.modelCalled();
    return seen;
  };
  return { prompts, callModel };
}

test("of mail that comes again, only what its prompt lacks is added, until a model call has had that prompt", async () => {
  const { prompts, callModel } = await withPromptTaken();
  assert.equal(prompts.merge(mailOf(2, ["b"])), undefined);
  assert.equal(prompts.merge(mailOf(2, ["a", "b"], " attempt=2")), frame("b", " attempt=2"));
  assert.equal(prompts.merge(mailOf(3, ["a", "b"])), "");
  assert.deepEqual(callModel(), ["a", "b"]);
  assert.equal(prompts.merge(mailOf(4, ["a"])), undefined);
});

test("what was added beside a prompt does not pass for seen in the next conversation", async () => {
  const { prompts, callModel } = await withPromptTaken();
  prompts.merge(mailOf(2, ["a", "b"]));
  prompts.conversationChanged();
  assert.deepEqual(callModel(), ["a"]);
});

test("after Esc, mail counts as seen only if the conversation has it", async () => {
  const { prompts } = await withPromptTaken();
  prompts.hand();
  assert.deepEqual(await prompts.leftInConversation(async () => [{ text: `It says:\n${frame("a")}` }]), ["a"]);
  assert.deepEqual(await prompts.leftInConversation(async () => [{ text: frame("b") }]), []);
  assert.deepEqual(await prompts.leftInConversation(() => Promise.reject(new Error("refused"))), []);
});

test("a command runs `team` only if that word is where a program's name goes", () => {
  const running = [
    "team reply 'done'",
    "cd /; team --as bo join",
    "ls && team land",
    "x=$(team inbox)",
    "ls\nteam recv",
  ];
  const others = ["ls team", "steam run", "git commit -m 'a; team b'", 'echo "a | team b"', "cat <<E\nteam work\nE"];
  const found = [...running, ...others].filter((command) => runsTeamCommand({ tool: "Bash", command }));
  assert.deepEqual(found, running);
});
