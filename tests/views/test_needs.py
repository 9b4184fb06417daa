"""What is in "Needs you", and what dismissing it does."""

import pytest

from rig.ids import short
from teammates import Refused
from teammates.api.needs import Needs
from teammates.guard.scheduling import ASKING_REASON
from teammates.protocol.names import PERMISSION_THREAD
from teammates.store import remembered
from teammates.ui.needs import all_needs


def kinds(scene):
    return [need.kind for need in all_needs(scene.team)]


def state(scene, message):
    (receipt,) = scene.team.show(message.id).receipts.values()
    return receipt.state


def test_answers_and_notes_are_only_counted_but_urgent_mail_and_the_guards_faults_are_needs(sandbox, scene):
    bo, human = scene.agent("bo"), scene.script()
    scene.team.note_crash("bo", "bo has failed to start 20 times in a row, and is not tried again.")
    urgent = bo.tell("human", "I force-pushed main", priority="urgent")
    for _ in range(2):
        bo.reply("Done", human.ask("bo", "Build", "task").id)
    bo.tell("human", "Deployed")
    assert kinds(scene) == ["urgent", "fault"]
    assert "5 unread: team inbox" in sandbox.run(["team", "report"]).stdout
    sandbox.team("dismiss", "--all")
    assert (kinds(scene), state(scene, urgent), len(human.inbox())) == ([], "seen", 3)


def test_a_dismissed_dead_letter_leaves_the_doctor_and_retry_all_and_can_be_pruned(sandbox, scene):
    scene.ahead = -600
    ana = scene.script("ana")
    dead, other = (scene.dead_letter(ana, name, "job") for name in ("bo", "cy"))
    ana.inbox(mark_read=True)
    ana.tell("ana", "The newest message always stays.")
    assert kinds(scene) == ["dead", "dead"]
    assert [it["id"] for it in sandbox.team("dismiss", dead.id[-6:])] == [dead.id]
    sandbox.team("doctor", status=1)
    sandbox.team("prune", "--older-than", "5m", "--yes")
    assert [it.id for it in scene.team.tasks()] == [other.id]
    sandbox.team("dismiss", other.id)
    sandbox.team("doctor")
    assert (sandbox.team("retry", "--all"), sandbox.team("report")["needs_human"]) == ([], [])
    ana.retry(other.id)
    for _ in range(3):
        scene.wake(agent := scene.agent("cy"), 0, 0, 0)
        scene.crash(agent)
    assert kinds(scene) == ["dead"]


def test_whoever_waits_for_a_dismissed_question_permission_or_held_request_is_told(sandbox, scene):
    ana, bo = scene.script("ana"), scene.agent("bo")
    scene.agent("shy", everyone_is_peer=False)
    question, held = ana.ask("human", "May I?"), ana.ask("shy", "Hello?")
    permission = bo.ask("human", "May I use Bash?\n| ls\n| rm x\nReply yes to allow it.", thread=PERMISSION_THREAD)
    bo.blocked(ASKING_REASON)
    assert kinds(scene) == ["permission", "asks", "held"]
    assert all_needs(scene.team)[0].what == "May I use Bash? ls\\nrm x"
    sandbox.team("dismiss", question.id, held.id, permission.id)
    assert [state(scene, it) for it in (question, held, permission)] == ["rejected"] * 3
    assert all("the human dismissed it" in ana.wait(it.id, 0).body for it in (question, held))
    assert (kinds(scene), scene.team.breaches()) == ([], [])


def test_prose_loses_its_line_breaks_and_keeps_its_backslashes_and_a_command_shows_both(sandbox, scene):
    bo = scene.agent("bo")
    bo.ask("human", "May I empty\n\nC:\\new?")
    permission = bo.ask("human", "May I use Bash?\n| echo a\n| rm x\nReply yes.", thread=PERMISSION_THREAD)
    printed = {it: sandbox.run(["team", it]).stdout for it in ("report", "inbox", "pending", "tasks", "history")}
    for text in printed.values():
        assert "May I empty C:\\new?" in text and "May I use Bash? echo a\\nrm x" in text, text
    assert f"Allow: team allow {short(permission.id)}\nRefuse: team reply {short(permission.id)} no" in printed["inbox"]


def test_an_asker_whose_held_answer_is_dismissed_is_woken(sandbox, scene):
    ana, bo = scene.script("ana"), scene.script("bo")
    question = ana.ask("bo", "Well?")
    ana.remove_peer("bo")
    sandbox.team("dismiss", bo.reply("secret", question.id).id)
    text = ana.recv(0).text
    assert "Its reply was held" in text and "secret" not in text


def test_a_dismissed_need_comes_back_only_if_it_happens_anew(sandbox, scene):
    bo = scene.agent("bo")
    scene.script("cy")
    task = scene.script("ana").ask("cy", "Build", "task")
    for _ in range(2):
        bo.blocked("waits at a dialog")
        scene.team.pause()
        assert kinds(scene) == ["paused", "blocked", "stuck"]
        sandbox.team("dismiss", "pause", "BO", task.id)
        bo.tell("cy", "Life goes on.")
        assert (kinds(scene), scene.team.is_paused(), state(scene, task)) == ([], True, "queued")
        bo.blocked(None)
        scene.team.pause(False)
        scene.agent("cy").close()


def test_a_model_that_keeps_failing_is_one_need_whose_cure_fits_how_the_worker_runs(sandbox, scene):
    bo = scene.agent("bo")
    scene.script("ana").ask("bo", "Build", "task")
    cures = []
    scene.wake(bo)
    bo.run_failed("429, request 1", failure="limit")
    for headless in (True, False):
        remembered.write(scene.team.root, {"bo": remembered.Remembered("bo", "pi", "/", False, [], [], headless)})
        cures += [need.cure("team") for need in all_needs(scene.team)]
    assert cures == [f"it tries again by itself; if this goes on: team {it} bo" for it in ("logs", "open")]
    sandbox.team("dismiss", "bo")
    scene.later(900)
    assert kinds(scene) == []
    scene.wake(bo)
    bo.run_failed("429, request 2", failure="limit")
    assert (scene.team.profile("bo").status, kinds(scene)) == ("blocked", [])


def test_the_cure_of_a_stuck_request_starts_the_worker_if_team_up_knows_how(scene):
    ana = scene.script("ana")
    scene.agent("bo", labels=["dev"]).close()
    scene.agent("cy", labels=["qa"]).close()
    remembered.write(scene.team.root, {"bo": remembered.Remembered("bo", "pi", "/", False, [], [], True)})
    for to in ("bo", "@dev", "cy", "@qa"):
        ana.ask(to, "Build", "task", any=to.startswith("@"))
    cures = [need.cure("team").partition(",")[0] for need in all_needs(scene.team)]
    assert cures == ["team restart bo", "team up", "bring a worker back", "bring a worker back"]


def test_only_a_person_may_dismiss_and_a_wrong_id_dismisses_nothing(sandbox, scene):
    question = scene.agent("bo").ask("human", "May I?")
    for words, env in ((["--as", "bo"], {}), (["--as", "human"], {"TEAM_INSIDE": "bo"}), ([], {"TEAM_CHECK": "/"})):
        assert sandbox.team("dismiss", "--all", *words, env=env, status=3)["error"]["code"] == "needs_human"
    with pytest.raises(Refused):
        Needs(scene.team).dismiss("bo", all_needs(scene.team), [])
    assert sandbox.team("dismiss", question.id, "nonsense", status=3)["error"]["choices"] == [question.id]
    sandbox.team("dismiss", status=2)
    assert kinds(scene) == ["asks"]
