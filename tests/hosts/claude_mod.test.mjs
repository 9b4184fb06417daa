// The parts of Claude Code's mod that need no Claude Code.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Prompts } from "../../src/teammates/harnesses/claude/prompts.js";
import { speaksAs } from "../../src/teammates/harnesses/claude/shell.js";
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

test("a summary gets the mail that the model has not answered, unless the compaction keeps that", async () => {
  const { prompts, callModel } = await withPromptTaken();
  const again = `[team news]\n\n${frame("a", " again")}`;
  assert.deepEqual(prompts.besideSummary(again, true), ["[team news]"]);
  callModel();
  prompts.rides(`${frame("b")}\n\n[team news: old]`);
  assert.deepEqual(prompts.besideSummary(again, false), ["[team news]", frame("a"), frame("b")]);
  prompts.forgetUnanswered();
  assert.deepEqual(prompts.besideSummary(again, false), ["[team news]", frame("a", " again")]);
});

test("a new host is told again of what was last seen, but not if that was in another conversation", async () => {
  const seen = [];
  const runs = new Runs({ ask: async () => {}, tell: (_, { ids = [] }) => seen.push(...ids) });
  runs.seen(["a"]);
  runs.newSession("fork", true);
  await runs.join("fork");
  runs.newSession("new");
  await runs.join("new");
  assert.deepEqual(seen, ["a", "a"]);
});

test("a shell command speaks as the member only if it runs a `team` command that acts, under that name", () => {
  const speaking = [
    ...["team reply 'done'", "cd /; team --as Bo join", "ls && team land", "x=$(team recv)", "ls\nteam recv"],
    ...["team label qa", "team watch add ana", "team auto off"],
    ...["team --team diff tell ana hi", "team inbox --mark-read", 'team --as "$TEAM_NAME" leave', "x=`team recv`"],
    ...["for i in 1 2; do team tell ana $i; done", "A=1 timeout 5 .venv/bin/team ask ana 'Why?'", "team \\\n  land"],
    ...["cat >a <<'E'\nIt's done.\nE\nteam reply done", "cat <<E | team reply -\nDone.\nE", "# It's over\nteam land"],
    ...["team reply - <<E\nDone.\nE", "team tell ana 'Try --as cy'"],
  ];
  const others = [
    ...["ls team", "cd team; grep team reply", "steam ask", "git commit -m 'a; team land'", 'echo "a | team tell"'],
    ...["cat <<E\nteam land\nE", "dirs=(team docs)", "ls # then; team land", "ls \\\n  team plan"],
    ...["team label list", "team watch", "team auto --json"],
    ...["team diff abc", "team show abc", "team inbox", "team --help", "team reply --help", "team search reply"],
    ...["team --as cy tell ana hi", "team join --as=cy", "team run pi --as cy --headless", "team up pi"],
  ];
  const found = [...speaking, ...others].filter((command) => speaksAs("bo", { tool: "Bash", command }));
  assert.deepEqual(found, speaking);
});
