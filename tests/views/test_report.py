import subprocess
from contextlib import closing

import pytest
from rich.cells import cell_len

from demo.stories import stage
from rig.ids import short
from teammates.protocol.names import PERMISSION_THREAD
from views import scenes


def test_the_morning_after_the_forex_story(sandbox):
    with scenes.forex(sandbox.team_home).team:
        report, recent = sandbox.team("report"), sandbox.team("report", "--since", "7m")
    assert [(it["kind"], it["who"]) for it in report["needs_human"]] == [("asks", "developer"), ("blocked", "tester")]
    assert [it["worker"] for it in report["finished"]] == ["developer", "tester", "developer"]
    assert (len(report["open"]), report["failed"], report["stuck"]) == (4, [], [])
    developer = next(it for it in report["members"] if it["name"] == "developer")
    assert (developer["finished"], developer["wakes"], developer["tokens"], developer["cost"]) == (2, 6, 54_000, 0.216)
    assert developer["queue_seconds"] == pytest.approx(4, abs=0.1)
    assert developer["work_seconds"] == pytest.approx(411, abs=0.1)
    assert (recent["finished"], len(recent["needs_human"]), len(recent["open"])) == ([], 2, 4)
    assert [it["wakes"] for it in recent["members"]] == [0, 1, 1]


def test_finished_work_says_where_it_is_and_what_is_not_known_says_so(sandbox, scene):
    stage("review", sandbox.root)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=sandbox.root / "api", text=True).strip()
    ana, api = scene.script("ana"), scene.agent("api", folder=sandbox.root / "api")
    ana.ask("api", scenes.HOSTILE, "task")
    scene.wake(api, 0, 0, tokens=0)
    api.usage(1200, None)
    api.reply(scenes.HOSTILE)
    assert sandbox.team("report")["finished"][0]["where"]["commit"] == commit
    text = sandbox.run(["team", "report", "--full"]).stdout
    assert f"branch main, commit {commit[:12]}" in text and "\x1b" not in text
    rows = [row.split() for row in text.splitlines()[-2:]]
    assert [row[:2] + row[-3:] for row in rows] == [
        ["ana", "0", *["unknown"] * 3],
        ["api", "1", "1", "1,200", "unknown"],
    ]


def test_an_id_in_an_answer_is_left_as_it_was_written(sandbox, scene):
    ana, bo = scene.script("ana"), scene.script("bo")
    task = ana.ask("bo", "job", "task")
    bo.reply(f"See {task.id}", task.id)
    text = sandbox.run(["team", "report"]).stdout
    assert f'{short(task.id)} job · "See {task.id}"' in text


def test_a_request_counts_once_by_its_last_ending(sandbox, scene):
    ana = scene.script("ana")
    revived, dead = (scene.dead_letter(ana, name, "job") for name in ("bo", "cy"))
    ana.retry(revived.id)
    assert [it["id"] for it in sandbox.team("report")["stuck"]] == [revived.id]
    scene.script("bo").reply("done")
    ana.cancel((dropped := ana.ask("bo", "never mind")).id)
    pooled = ana.ask("@nobody", "anyone?", any=True)
    report = sandbox.team("report")
    found = {name: [it["id"] for it in report[name]] for name in ("finished", "failed", "called_off", "stuck")}
    assert found == {"finished": [revived.id], "failed": [dead.id], "called_off": [dropped.id], "stuck": [pooled.id]}
    assert report["needs_human"][0]["fix"] == f"team retry {dead.id}"
    assert report["failed"][0]["result"] == "cy crashed, on attempt 3"


def test_no_team_is_an_empty_report(sandbox):
    assert "0 finished, 0 failed" in sandbox.run(["team", "report"]).stdout
    assert not sandbox.team_home.exists()


def test_each_task_and_the_team_have_their_cost_and_an_unanswered_task_its_last_words(sandbox, scene):
    ana, bo, cx = scene.script("ana"), scene.agent("bo"), scene.agent("cx")
    done, silent = ana.ask("bo", "One", "task"), ana.ask("cx", "Two", "task")
    scene.wake(bo, 0, 0, tokens=0), bo.usage(1000, 0.25), bo.reply("Done")
    for _ in range(2):
        scene.wake(cx, 0, 0, tokens=0), cx.usage(300, 0), cx.run_ended(text=f"I did it. {'Really. ' * 20}All good")
    report = sandbox.team("report")
    assert report["spent"] == {"tokens": 1600, "cost": 0.25, "unpriced_tokens": 600}
    assert (report["finished"][0]["spent"]["cost"], report["failed"][0]["spent"]["cost"]) == (0.25, None)
    text = sandbox.run(["team", "report", "--full"]).stdout
    assert "Spent: $0.25 for 1,000 tokens, and 600 tokens with no price." in text and "0.00" not in text
    assert '· 600 tokens · "Two"' in text and 'The last words of cx were "I did it.' in text and "All good" in text
    assert "spent: $0.25 for 1,000 tokens" in sandbox.run(["team", "show", done.id]).stdout
    assert sandbox.team("show", silent.id)["spent"]["tokens"] == 600


def test_a_crowd_with_hostile_text_keeps_within_the_width_and_lists_tasks_as_team_tasks_does(sandbox):
    scene = scenes.crowd(sandbox.team_home)
    with scene.team:
        ana, bo = scene.script("ana"), scene.script("bo")
        first, second, third = (ana.ask("bo", scenes.HOSTILE, "task") for _ in range(3))
        bo.reply("x" * 300, third.id), bo.reply(scenes.HOSTILE, second.id, "fail"), bo.reply(scenes.HOSTILE, first.id)
        bo.ask("human", scenes.HOSTILE)
        text = sandbox.run(["team", "report"]).stdout
        finished = [it["id"] for it in sandbox.team("report")["finished"]]
        assert finished == [it["id"] for it in sandbox.team("tasks") if it["id"] in finished]
    assert max(map(cell_len, text.splitlines())) <= 80 and text.replace("\n", "").isprintable()
    assert "terraform apply" in text and "legacy_orders" in text


def test_a_request_for_a_permission_is_no_work_and_one_that_nobody_answered_is_told_of(sandbox, scene):
    bo = scene.agent("bo")
    refused, dismissed, missed, _ = (
        bo.ask("human", f"May I use Bash?\n| make {n}\nReply yes.", thread=PERMISSION_THREAD) for n in range(4)
    )
    scene.script().reply("no", refused.id)
    sandbox.team("dismiss", dismissed.id)
    bo.cancel(missed.id)
    assert [it["id"] for it in sandbox.team("report")["missed_permissions"]] == [missed.id]
    text = sandbox.run(["team", "report"]).stdout
    assert "0 finished, 0 failed, 0 open." in text and "Needs you (1)" in text
    assert 'Permissions that nobody answered: 1. The last: "May I use Bash? make 2"' in text
    assert sandbox.run(["team", "report", "--full"]).stdout.count("make 3") == 1


@pytest.mark.parametrize("questions", [0, 8])
def test_neither_needs_nor_long_reasons_crowd_out_a_failure_or_a_caveat(sandbox, scene, questions):
    ana, bo = scene.script("ana"), scene.script("bo")
    answers = ["Done."] * 8 + [f"Done. It does not break anything. I disabled test {n}." for n in range(3)]
    for number, answer in enumerate(answers):
        bo.reply(answer, ana.ask("bo", f"Job {number}.", "task").id)
    for number in range(5):
        bo.reply(f"Key {number} is missing. " + "So it goes. " * 20, ana.ask("bo", "Pay", "task").id, "fail")
    for number in range(questions):
        bo.ask("human", f"Question {number}?")
    text = sandbox.run(["team", "report"]).stdout
    facts = [f"…I disabled test {n}." for n in range(3)] + [f"Key {n} is missing" for n in range(5)]
    facts += [] if questions else [f"Job {n}." for n in range(11)]
    assert [fact for fact in facts if fact not in text] == [], text
    assert len(text.splitlines()) <= 21


@pytest.mark.parametrize(("questions", "failures"), [(3, 0), (3, 4), (5, 5), (8, 1), (15, 0), (30, 9)])
def test_a_night_fits_the_screen_however_much_needs_you_and_says_where_the_rest_is(sandbox, scene, questions, failures):
    ana, bo = scene.script("ana"), scene.script("bo")
    for number in range(15):
        task = ana.ask("bo", f"Job {number}.", "task")
        bo.reply("But it is untested. " * 9, task.id, "fail" if number < failures else "answer")
    ana.ask("bo", "Still to do", "task")
    asked = [bo.ask("human", f"Question {number}? " + "It is long. " * 20) for number in range(questions)]
    text = sandbox.run(["team", "report"]).stdout
    lines = text.splitlines()
    assert len(lines) <= 21 and max(map(cell_len, lines)) <= 80, text
    assert all(f"Question {number}?" in text for number in range(min(questions, 5))), text
    assert all(line.endswith(": team report --full") for line in lines if line.startswith("…and")), text
    assert f"team reply {short(asked[-1].id)}" in text or "What to do about each: team report --full" in text
    assert f"team reply {short(asked[-1].id)}" in sandbox.run(["team", "report", "--full"]).stdout


def test_a_long_name_of_a_team_neither_cuts_nor_breaks_a_command(sandbox):
    run = "team --team customer-portal"
    scene = scenes.Scene(sandbox.team_home, "customer-portal")
    with closing(scene.team):
        bo = scene.script("bo")
        permission = bo.ask("human", f"May I use Bash?\n| {'make; ' * 40}", thread=PERMISSION_THREAD)
        for number in range(12):
            bo.ask("human", f"Question {number}?")
    lines = sandbox.run([*run.split(), "report"]).stdout.splitlines()
    assert lines[1].endswith("What to do about each: --full, as below") and lines[-1].endswith(f"{run} report --full")
    assert f"    and then {run} allow {short(permission.id)}" in lines


@pytest.mark.parametrize("command", ["show", "cancel", "dismiss", "diff"])
def test_an_id_that_is_too_short_is_said_to_be(sandbox, scene, command):
    question = scene.script("bo").ask("human", "Which?")
    assert "is too short for an id" in sandbox.team(command, question.id[-5:], status=3)["error"]["message"]
