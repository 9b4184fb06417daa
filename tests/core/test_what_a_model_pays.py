"""When a tool's call ends a run, and how few characters a model reads."""

import json

import pytest

from core.local import deliver
from rig.ids import short
from teammates.commands import tools
from teammates.commands.context import Context
from teammates.text import models


def use(agent, name, **arguments):
    result = tools.call(Context("tool", home=agent.team.home, member=agent), f"team_{name}", arguments)
    assert not result.failed, result.text
    return result


def answer(agent, request, **arguments):
    return use(agent, "reply", id=short(request.id), body="Here.", **arguments)


@pytest.fixture
def ana(local):
    return local.agent("ana")


@pytest.fixture
def bo(local):
    return local.agent("bo")


# The end of a run


@pytest.mark.parametrize("kind", ["answer", "reject", "fail", "clarify", "resolve"])
def test_the_reply_to_the_request_that_began_a_run_ends_it(ana, bo, kind):
    question = ana.ask("bo", "Well?")
    deliver(bo)
    assert answer(bo, question, kind="update").sequel == "may_end"
    result = use(bo, "resolve", id=question.id, reason="No.") if kind == "resolve" else answer(bo, question, kind=kind)
    assert result.sequel == "ends"
    bo.run_ended()
    assert deliver(bo) == []


@pytest.mark.parametrize("begun_by", ["its human", "its harness", "a decision", "an answer"])
def test_a_run_that_began_for_anything_else_goes_on(ana, bo, begun_by):
    if begun_by == "a decision":
        ana.tell("bo", "Use tabs.", "decision")
    elif begun_by == "an answer":
        ana.reply("Yes", bo.ask("ana", "May I?").id)
    else:
        bo.run_started(by_human=begun_by == "its human")
    deliver(bo)
    question = ana.ask("bo", "Well?")
    assert len(deliver(bo)) == 1
    assert answer(bo, question).sequel == "may_end"


@pytest.mark.parametrize("meanwhile", ["its human types", "an answer for its human comes"])
def test_a_run_goes_on_if_it_has_come_to_owe_its_human_a_word(ana, bo, meanwhile):
    own = bo.ask("ana", "May I?")
    question = ana.ask("bo", "Well?")
    deliver(bo)
    if meanwhile == "its human types":
        bo.run_started(by_human=True)
    else:
        ana.reply("Yes", own.id)
        deliver(bo)
    assert answer(bo, question).sequel == "may_end"


def test_a_question_does_not_end_the_run_of_the_task_that_it_interrupts(local, ana, bo, cy):
    task = ana.ask("bo", "Build it", "task")
    deliver(bo)
    use(bo, "send", to="cy", kind="question", body="Which port?")
    urgent = ana.ask("bo", "Are you there?", priority="urgent")
    deliver(bo)
    assert answer(bo, urgent).sequel == "may_end"
    assert answer(bo, task).sequel == "ends"


def test_a_task_that_waits_keeps_no_other_run_going_and_ends_the_one_that_takes_it_up(local, ana, bo):
    cy = local.agent("cy")
    task = ana.ask("bo", "Build it", "task")
    deliver(bo)
    assert use(bo, "send", to="cy", kind="question", body="Which port?", wait=True).sequel == "ends"
    bo.run_ended()
    question = ana.ask("bo", "How is it going?")
    deliver(bo)
    assert answer(bo, question).sequel == "ends"
    bo.run_ended()
    cy.reply("8080")
    deliver(bo)
    assert answer(bo, task).sequel == "ends"


def test_a_wait_ends_even_a_humans_run_unless_the_model_has_something_to_read(local, ana, bo):
    def send(to, kind, body="Well?", **options):
        return use(ana, "send", to=to, kind=kind, body=body, **options)

    local.member("cy")
    ana.run_started(by_human=True)
    in_vain = send("bo", "note", wait=True)
    assert (in_vain.sequel, in_vain.text.endswith("You await no reply.")) == ("may_end", True)
    assert send("bo", "question").sequel == "may_end"
    assert send("bo", "question", wait=True).sequel == "ends"
    assert send("bo", "note", wait=True).sequel == "ends"
    assert send("cy", "question", wait=True).sequel == "ends"  # who is offline
    assert send("bo", "question", "Hi cy, well?", wait=True).sequel == "goes_on"
    assert send("@nobody", "task", any=True, wait=True).sequel == "goes_on"


def test_a_note_that_may_correct_the_request_keeps_the_run_going_and_a_newer_request_does_not(ana, bo):
    first, second = ana.ask("bo", "Deploy"), ana.ask("bo", "Deploy again")
    deliver(bo)
    assert answer(bo, first).sequel == "ends"
    bo.run_ended()
    deliver(bo)
    ana.tell("bo", "Use 8080")
    assert answer(bo, second).sequel == "goes_on"
    third = ana.ask("bo", "Deploy once more")
    ana.tell("bo", "Use 9090")
    assert use(bo, "resolve", id=third.id, reason="No.").sequel == "goes_on"


def test_a_model_does_not_wait_for_a_reply_that_only_its_human_will_get(ana, bo):
    ana.as_human().ask("bo", "Well?")
    result = use(ana, "send", to="bo", kind="note", body="Hello", wait=True)
    assert (result.sequel, result.text.endswith("You await no reply.")) == ("may_end", True)


# What is said


@pytest.mark.parametrize("mode", ["off", "digest"])
def test_a_sender_is_told_that_a_request_does_not_wake_its_recipient(ana, bo, mode):
    bo.auto(mode)
    assert ". Requests do not wake bo, " in use(ana, "send", to="bo", kind="task", body="Build it").text
    assert "Requests" not in use(ana, "send", to="bo", kind="decision", body="Use tabs").text


def test_resolving_a_note_does_not_claim_to_tell_its_sender(ana, bo):
    note = ana.tell("bo", "Hello")
    assert use(bo, "resolve", id=note.id).text == f"The note {short(note.id)} needs no reply; it is marked as read."


def test_a_reviewer_is_told_of_the_verdicts(ana, bo):
    ana.ask("bo", "Look at it", "review")
    assert "kind approve or changes" in deliver(bo)[0].text


@pytest.mark.parametrize(
    ("tool", "arguments", "refusal"),
    [
        ("send", {"to": "bo", "body": "Well?"}, "team_send needs kind."),
        ("resolve", {"reason": "No"}, "team_resolve needs id."),
        ("search", {}, "team_search needs query."),
        ("send", {"kind": "task_cancel", "id": "..."}, "There is no message '...'"),
    ],
)
def test_a_call_that_lacks_what_it_needs_is_told_so(local, ana, bo, tool, arguments, refusal):
    question = ana.ask("bo", "Well?")
    result = tools.call(Context("tool", home=ana.team.home, member=ana), f"team_{tool}", arguments)
    assert (result.failed, refusal in result.text, local.state(question)) == (True, True, "queued")


# Characters


def test_a_result_says_on_one_line_what_has_happened(local, ana, bo, tmp_path):
    def send(to, kind, **options):
        text = use(ana, "send", to=to, kind=kind, body="Well?", **options).text
        assert len(text) <= 100
        sent = ana.team.history(1)[0]
        return sent, text.removeprefix(f"Sent {short(sent.id)}; ").removesuffix(" The reply will wake you.")

    task, text = send("bo", "task")
    assert text == "bo is woken."
    deliver(bo)
    assert send("bo", "question", priority="urgent")[1] == "bo is busy, and gets it next."
    assert send("bo", "task")[1] == "bo is busy, so it waits its turn."
    assert send("bo", "task", after=[short(task.id)])[1] == "bo gets it after what it waits for."
    assert send("bo", "note")[1] == "bo reads it later, and is not woken."
    assert send("human", "question")[1] == "it is shown to user, and wakes no model."
    bo.label(["dev"])
    assert send("@dev", "task", any=True)[1] == "it waits for a free @dev."
    bo.mark_seen(bo.riders(new_run=False)[0])
    use(bo, "claim", globs=["a.py"])
    assert answer(bo, task).text == f"Closed {short(task.id)}; ana is woken; its claims are released."


@pytest.mark.parametrize("kind", ["question", "task", "review"])
def test_a_frame_is_short_and_holds_a_long_request_whole(ana, bo, kind):
    body = "x" * 16_000
    ana.ask("bo", body, kind)
    frame = deliver(bo)[0].text.partition("\n\n")[0]
    assert body in frame
    assert len(frame) - len(body) <= 180


@pytest.mark.parametrize("is_headless", [False, True])
@pytest.mark.parametrize("worktree", [None, "/home/user/.teammates/.worktrees/shop/claude"])
def test_the_brief_and_the_tools_fit_their_budget(worktree, is_headless):
    offered = tools.definitions(True, True, [], bool(worktree), is_headless)
    brief = models.brief("claude", "shop", True, True, worktree)
    assert len(brief) + len(json.dumps(offered, separators=(",", ":"))) <= 2400
    names = {tool["name"] for tool in offered}
    assert ("team_land" in names, "team_claim" in names) == (bool(worktree), not worktree)
    assert ("team_leave" in names) != is_headless


def test_the_roster_gives_folders_and_branches(local, ana, tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/.git/HEAD").write_text("ref: refs/heads/prices\n")
    local.agent("bo", folder=tmp_path / "shop")
    assert f" in {tmp_path / 'shop'}, branch prices" in use(ana, "roster").text
