"""No model is woken for what nobody wants or is no longer so, and no wanted work waits in silence."""

import pytest

from core.local import MINUTE, breaches, crash, deliver, ids, unread, woken_with
from core.probes import refused
from teammates.engine.mail import pools
from teammates.ui.needs import needs


def kill_worker(local):
    for _ in range(3):
        worker = local.member("bo")
        worker.recv(0)
        crash(worker)
    local.team.roster()


def cures(local, kind):
    return [it.cure("team") for it in needs(local.team, local.team.roster(), local.team.tasks()) if it.kind == kind]


@pytest.mark.parametrize("blocked_first", [True, False])
def test_a_queue_whose_only_worker_is_blocked_is_told_of_once(local, ana, blocked_first):
    bo = local.agent("bo", labels=["qa"])
    bo.blocked("may I?") if blocked_first else bo.run_started(by_human=True)
    first, _ = ana.ask("@qa", "1", any=True), ana.ask("@qa", "2", any=True)
    bo.blocked("may I?") if not blocked_first else None
    assert unread(local.human()) == ['bo is blocked: "may I?".']
    local.now += 2 * MINUTE
    trouble = '@qa waits for bo, who is blocked ("may I?")'
    assert woken_with(ana) == [f"{trouble}, and the question {first.id} is still open. Wait, or cancel it."]
    ana.ask("@qa", "3", any=True)
    local.now += 2 * MINUTE
    assert woken_with(ana) == []
    bo.blocked(None)
    assert unread(local.human()) == []


def test_a_queue_that_another_member_works_off_is_no_trouble(local, ana):
    bo, cy = local.agent("bo", labels=["qa"]), local.agent("cy", labels=["qa"])
    bo.blocked("may I?"), cy.run_started(by_human=True)
    ana.ask("@qa", "x", any=True)
    local.now += 2 * MINUTE
    assert (unread(local.human()), woken_with(ana)) == ([], [])


@pytest.mark.parametrize("how", ["leaves", "drops the label"])
def test_a_request_is_rejected_once_its_last_possible_taker_has_gone(local, ana, how):
    bo, cy = local.member("bo", labels=["qa"]), local.member("cy", labels=["qa"])
    rejected, fresh = ana.ask("@qa", "1", any=True), ana.ask("@qa", "2", any=True)
    bo.recv(0), bo.reply("no", kind="reject")
    cy.leave() if how == "leaves" else local.member("cy", labels=["docs"])
    assert ana.wait(rejected.id, 0).body.endswith("ended as rejected: all who still have the label have rejected it.")
    assert (local.state(fresh), breaches(local)) == ("queued", [])


def test_a_queue_is_stuck_if_only_its_asker_or_a_member_who_is_not_woken_has_the_label(local):
    ana, bo = local.agent("ana", labels=["qa"]), local.agent("bo", labels=["qa"])
    bo.auto("digest")
    request = ana.ask("@qa", "x", any=True)
    assert cures(local, "stuck") == [f"bring a worker back, or run: team cancel {request.id}"]


def test_a_reply_with_a_key_closes_a_request_that_has_come_again(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    bo.recv(0), bo.close()
    local.now += 20 * MINUTE
    bo = local.member("bo")
    late = bo.reply("done", id=task.id, key="k")
    assert late.late and bo.reply("done", id=task.id, key="k").id == late.id
    ana.retry(task.id)
    again = bo.reply("done", id=task.id, key="k")
    assert (local.state(task), again.late) == ("answered", False)
    assert bo.reply("done", id=task.id, key="k").id == again.id != late.id


def test_a_task_comes_in_the_same_call_as_the_notice_that_ends_the_one_before(local, ana):
    bo = local.agent("bo")
    old = ana.ask("bo", "1", "task")
    deliver(bo)
    new, _ = ana.ask("bo", "2", "task", supersedes=old.id), ana.ask("bo", "3", "task")
    bo.run_ended()
    notice, task = deliver(bo)
    assert (notice.message.re, task.message.id) == (old.id, new.id)


def test_a_task_does_not_come_with_a_notice_that_gives_the_model_work(local, ana, cy):
    bo = local.agent("bo")
    own = bo.ask("cy", "x")
    cy.resolve(own.id, "no"), ana.ask("bo", "y", "task")
    assert [it.message.re for it in deliver(bo)] == [own.id]


@pytest.mark.parametrize("trouble", ["blocked", "crashed"])
def test_trouble_that_came_and_went_in_a_pause_wakes_no_asker(local, trouble):
    ana, bo = local.agent("ana"), local.agent("bo")
    ana.ask("bo", "x", "task"), deliver(bo), local.team.pause()
    bo.blocked("may I?") if trouble == "blocked" else (crash(bo), local.team.roster())
    local.now += 10 * MINUTE
    local.team.roster()
    bo.blocked(None) if trouble == "blocked" else local.agent("bo")
    local.team.pause(False)
    assert ids(deliver(ana)) == []


def test_a_block_that_outlasts_a_pause_is_told_two_minutes_later(local, ana):
    bo = local.agent("bo")
    ana.ask("bo", "x", "task"), local.team.pause(), bo.blocked("may I?")
    local.now += 10 * MINUTE
    local.team.pause(False)
    assert woken_with(ana) == []
    local.now += 2 * MINUTE
    assert len(woken_with(ana)) == 1


@pytest.mark.parametrize("why", ["asker", "parent", "deadline"])
def test_a_dead_letter_that_nobody_can_want_is_not_revived(local, ana, bo, why):
    human = local.human()
    parent = human.ask("ana", "the whole", "task")
    ana.recv(0)
    part = ana.ask("bo", "a part", deadline="10m")
    kill_worker(local)
    assert cures(local, "dead") == [f"team retry {part.id}"]
    if why == "deadline":
        local.now += 10 * MINUTE
    else:
        ana.leave() if why == "asker" else human.cancel(parent.id)
    assert cures(local, "dead") == [f"team cancel {part.id}"]
    if why != "deadline":  # one that is named goes on without it
        with refused(local, "not_wanted") as caught:
            human.retry(part.id)
        assert f"`team cancel {part.id}`" in caught.value.message
    human.retry()
    assert (local.state(part), local.team.dead_letters(), bo.recv(0), breaches(local)) == ("canceled", [], None, [])


def test_a_part_of_an_answered_request_may_be_revived(local, ana, bo):
    local.human().ask("ana", "the whole", "task"), ana.recv(0)
    part = ana.ask("bo", "a part")
    kill_worker(local), ana.reply("done"), ana.retry(part.id)
    assert bo.recv(0).message.id == part.id


def test_a_claim_that_is_made_again_during_an_interruption_stays_with_its_task(local, ana):
    bo = local.agent("bo")
    task = ana.ask("bo", "x", "task")
    deliver(bo), bo.claim("a.py")
    local.now += 5
    question = ana.ask("bo", "when?", priority="urgent")
    deliver(bo), bo.claim("a.py"), bo.reply("soon", id=question.id)
    assert [it.task for it in local.team.claims()] == [task.id]


def test_an_asker_who_answers_its_own_request_is_pointed_to_the_clarify(local, ana, bo):
    request = ana.ask("bo", "x")
    clarify = bo.reply("which?", kind="clarify")
    with refused(local, "not_pending") as caught:
        ana.reply("red", id=request.id)
    assert caught.value.message.endswith(f"Reply to its clarify, {clarify.id}.")


def test_an_urgent_update_brings_the_one_before_along(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    bo.reply("half", kind="update"), bo.send("ana", "stuck", kind="update", re=task.id, priority="urgent")
    delivery = ana.recv(0)
    assert [it.body for it in (delivery.message, *delivery.notes)] == ["stuck", "half"]


def test_a_taker_that_has_just_been_blocked_does_not_count_as_free(local, ana):
    bo, cy = local.agent("bo", labels=["qa"]), local.agent("cy", labels=["qa"])
    request = ana.ask("@qa", "x", any=True)
    cy.blocked("may I?")
    with local.team.engine as tx:
        (offer,) = tx.offers(tx.message(request.id))
        assert (offer.recipient, pools.staffed_at(tx, offer) < tx.now) == (bo.name, True)
