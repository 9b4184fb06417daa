"""`team work`: when it ends, what it stops, and how the same command carries on."""

import json
import os
import pty
import signal

import pytest

from demo import harnesses
from demo.model import DONE, Gate, call, error
from demo.sandbox import until
from rig.night import AGENT, ask_the_human, do_the_item, step_of

SLOW_TOOLS = """
import sys, time
if "teammates.harnesses.acp.tools" in sys.orig_argv:
    time.sleep(20)  # longer than a host waits for an agent that has not started them
"""


def except_for(item, step):
    return lambda request: step if step_of(request).item == item else do_the_item(request)


def test_a_worker_goes_on_after_a_question_and_the_night_ends_with_only_that_and_its_dependents_open(night_of, model):
    night = night_of(0)
    night.backlog.write_text("- Do item 1 in a.txt\n- Do item 2\n- Do item 3 (after 1)\n- Do item 4 in a.txt\n")
    model.always(AGENT, except_for(1, ask_the_human))
    done = night.work("pi", status=5)
    assert (night.items_landed(), done.stdout.splitlines()[0][:37]) == ([2], "Answered: 1 of 4. 3 cannot go on with")
    assert "Needs you: clarify from pi: " in done.stderr
    assert done.stderr.endswith("Stopped pi.\n")


@pytest.mark.long_repeats
@pytest.mark.parametrize(("harness", "number"), [("pi", signal.SIGINT), ("codex", signal.SIGTERM)])
def test_an_interrupted_night_stops_its_workers_and_the_same_command_carries_on(night_of, model, harness, number):
    night = night_of(3)
    thinking = Gate()
    model.script(AGENT, do_the_item, thinking)
    process = night.start(harness)
    thinking.wait()
    process.send_signal(number)
    assert "the same command carries on" in night.finish(process, 130).stderr
    night.until_nothing_runs()

    model.script(AGENT, lambda request: call("team_reply", id=step_of(request).id, body="It was written already."))
    done = night.work(harness)
    assert (night.items_landed(), night.landed("item1.txt")) == ([1, 2, 3], "done")
    assert "Nothing to send. Skipped: 3 open already." in done.stderr
    assert [receipt.attempt for task in night.open().tasks() for receipt in task.receipts.values()] == [1] * 3

    calls = len(model.log)
    assert night.work(harness).stdout.rstrip().splitlines()[-1].startswith("Merge: git merge")
    assert len(model.log) == calls


@pytest.mark.long
def test_a_night_outlasts_a_restart_and_its_terminal_and_the_next_run_has_its_report(night_of, model):
    night = night_of(2)
    before, after = Gate(), Gate(do_the_item)
    model.script(AGENT, before, after)
    terminal, screen = pty.openpty()
    process = night.start("pi", output=screen)
    os.close(screen)
    before.wait()
    os.close(terminal)
    night.run("restart", "pi")
    after.wait()
    after.release()
    process.wait(300)
    assert night.items_landed() == [1, 2]
    night.until_nothing_runs()
    assert ": 2 finished" in night.work("pi").stdout
    assert ": 0 finished" in night.work("pi").stdout


@pytest.mark.long
def test_the_night_says_why_a_task_has_failed_and_that_a_reviewer_is_missing(night_of, model):
    night = night_of(2)

    def fail_the_first(request):
        step = step_of(request)
        if step.item == 1 and not step.taken:
            warning = call("team_send", to="human", kind="note", priority="urgent", body="I dropped\nit.")
            return warning + call("team_reply", id=step.id, kind="fail", body="There is no database.")
        return "I have replied." if step.item == 1 else do_the_item(request)

    model.always(AGENT, fail_the_first)
    done = night.work("pi", "--review", "@review", status=5)
    assert 'pi failed ("There is no database.")' in done.stderr
    assert done.stderr.count('Needs you: urgent · pi · "I dropped it."') == 1
    assert done.stdout.splitlines()[1].startswith("Changes wait for a review by @review, but no such member is online.")


@pytest.mark.long
def test_a_member_whose_setup_has_failed_is_the_same_member_in_the_next_run(night_of):
    night = night_of(1)
    night.start("pi", "--setup", 'test "${PWD##*/}" != pi').wait()
    night.work("pi", "--setup", "")
    assert [member.name for member in night.open().roster() if member.worktree] == ["pi"]


def test_a_cap_ends_the_night_and_the_same_command_spends_as_much_again(night_of):
    night = night_of(3)
    first = night.work("pi", "--tokens", "300", status=5)  # a call of the model is 110 tokens, and a task two calls
    assert "the team has spent its budget of 300 tokens" in first.stdout
    assert len(night.items_landed()) < 3
    night.work("pi", "--tokens", "2k")
    assert night.items_landed() == [1, 2, 3]


def test_a_task_that_breaks_every_worker_is_dead_after_three_tries_and_harms_no_other(night_of, model):
    night = night_of(4)
    model.always(AGENT, except_for(1, error(400, "Invalid request.")))
    tasks = json.loads(night.work("pi:4", "--json", status=5).stdout)["tasks"]
    tries = [request for request in model.log if step_of(request).item == 1]
    assert (len(tries), night.items_landed()) == (3, [2, 3, 4])
    assert "dead" in {receipt["state"] for receipt in tasks[0]["receipts"].values()}
    logs = [entry for name in ("pi", "pi-2", "pi-3", "pi-4") for entry in night.run("logs", name)]
    said = [entry["text"].partition(":")[0] for entry in logs if entry["id"] == tasks[0]["id"] and not entry["output"]]
    assert said.count("dead") == 1 and said.count("given back") >= 2


@pytest.mark.long
def test_a_wrong_model_on_every_worker_ends_the_night_and_the_same_command_carries_on(night_of, model):
    night = night_of(3)
    model.always(AGENT, error(404, "The model m2 does not exist."))
    first, cause = night.work("pi", "claude", "codex", status=5).stdout.splitlines()[:2]
    assert first.startswith("Answered: 0 of 3. 3 cannot go on without you.")
    assert cause.startswith("The provider refuses all with @dev (") and "Mend the model's name" in cause
    model.always(AGENT, do_the_item)
    night.work("pi", "claude", "codex")
    assert night.items_landed() == [1, 2, 3]


@pytest.mark.long
def test_a_worker_with_no_tools_ends_the_night_with_the_whole_cure_and_holds_no_other_up(night_of, model):
    night = night_of(2)
    night.env |= harnesses.gemini(night.machine, model, AGENT, night.root)
    cause = night.work("gemini", status=5).stdout.splitlines()[1]
    worktrees = os.path.dirname(night.open().profile("gemini").folder)
    assert cause.endswith(f"Run `gemini` once in {worktrees}, trust it, and restart gemini.")
    night.work("gemini", "pi")
    assert night.items_landed() == [1, 2]
    night.until_nothing_runs()

    harnesses.trust_in_gemini(night.machine, worktrees)
    night.run("up", "gemini", "--headless")
    assert night.open().profile("gemini").status == "idle"


@pytest.mark.long
def test_an_empty_account_ends_the_night_though_the_harness_hides_the_error(night_of, model):
    night = night_of(2)
    night.env |= harnesses.kimi(night.machine, model, AGENT, night.root)
    model.always(AGENT, error(402, "Insufficient credits."))
    cause = night.work("kimi", status=5).stdout.splitlines()[1]
    assert cause.startswith("The provider refuses all with @dev (402 Insufficient credits.)")


@pytest.mark.long
def test_a_worker_whose_tools_are_slow_to_start_does_not_end_the_night(night_of, model):
    night = night_of(1)
    (night.machine.folder("site") / "sitecustomize.py").write_text(SLOW_TOOLS)
    night.env |= harnesses.qwen(night.machine, model, AGENT, night.root)
    night.env["PYTHONPATH"] = str(night.machine.root / "site")
    model.script(AGENT, lambda request: call("team_reply", id=request.ids[-1], body="Done."), DONE)
    night.work("qwen")


@pytest.mark.long
def test_the_report_has_the_cost_of_a_run_that_ends_after_its_answer(night_of, model):
    night = night_of(1)
    night.env |= harnesses.opencode(night.machine, model, AGENT, night.root)
    last_step = Gate()
    looks = call("team_roster")  # so that the reply does not end the run
    model.script(AGENT, lambda request: call("team_reply", id=request.ids[-1], body="Done.") + looks, last_step)
    process = night.start("opencode")
    assert any(text.startswith("1/1 ") for text in iter(process.stderr.readline, ""))
    last_step.release()
    assert "Spent: $0.004 " in night.finish(process, 0).stdout


def test_of_two_nights_at_once_the_last_to_end_stops_the_workers(night_of, model):
    night = night_of(1)
    other = night.backlog.with_name("other.md")
    other.write_text("- Do item 2\n")
    first_item, second_item = Gate(do_the_item), Gate(do_the_item)
    model.script(AGENT, first_item, do_the_item, second_item)
    first = night.start("pi")
    first_item.wait()
    second = night.start("pi", backlog=other)
    until(lambda: len(night.run("tasks")) == 2, "the second backlog to be sent")
    first_item.release()
    assert "still needs the workers" in night.finish(first, 0).stderr
    second_item.release()
    assert "Stopped pi." in night.finish(second, 0).stderr
    assert night.items_landed() == [1, 2]


@pytest.mark.long
def test_a_night_whose_workers_cannot_start_or_have_another_label_ends_at_once_and_says_why(night_of):
    night = night_of(1)
    assert "Nobody has the label @dev" in night.work("pi@docs", status=5).stderr
    night.commit({"team.yaml": "members: [{name: bo, harness: pi, args: [--no-such-option]}]\n"})
    assert "bo: failed: " in night.work(status=5).stderr


@pytest.mark.parametrize("words", [["--limit", "soon"], ["--cost", "much"], ["--to", "dev"], ["nobody"]])
def test_a_mistake_in_the_command_is_refused_before_anything_is_made(night_of, words):
    night = night_of(1)
    process = night.start("pi", *words)
    assert (process.wait() in (2, 3), night.branches(), night.machine.team_home.exists()) == (True, ["main"], False)
