"""What each operation logs, whom it wakes, and whether it is synced."""

import pytest

from core.histories import inside
from core.local import costs_and_caps, deliver, ids
from core.probes import effects, receipt, refused, unread
from teammates.engine import faults
from teammates.engine.mail import notices
from teammates.engine.members import runs
from teammates.engine.settling import settle
from teammates.protocol import limits
from teammates.protocol.errors import Evicted

RIDES = "suppressed: rides along, and wakes nobody"


@pytest.fixture
def worker(local, cy):
    local.human()
    return local.agent("bo")


@pytest.mark.parametrize(
    ("kind", "why", "rung"),
    [
        ("task", None, {"ana", "bo"}),
        ("decision", None, {"bo"}),
        ("note", RIDES, {"bo"}),
        ("fyi", "suppressed: for the human only", {"bo"}),
    ],
)
def test_a_send(local, ana, worker, kind, why, rung):
    with effects(local) as seen:
        sent = ana.send("bo", "x", kind)
    assert seen.log == [("send", "ana", sent.id, None), ("queued", "bo", sent.id, why)]
    assert (seen.rung, seen.synced) == (rung, True)


def test_receipts_wake_nobody_and_cost_no_sync(local, ana, worker):
    task = ana.ask("bo", "x", "task")
    with effects(local) as seen:
        worker.take_mail(injects_while_running=True)
        local.now += 5
        worker.mark_seen([task.id, "no such id"])
        local.now += 5
        worker.mark_seen([task.id])
    assert seen.log == [("run", "bo", None, "team"), ("delivered", "bo", task.id, None), ("seen", "bo", task.id, None)]
    assert (seen.rung, seen.synced, receipt(local, task).seen_at) == (set(), False, local.now - 5)


def test_an_answer(local, ana, worker, task):
    local.now += 5
    with effects(local) as seen:
        answer = worker.reply("done")
    assert seen.log == [
        ("reply", "bo", answer.id, None),
        ("answered", "bo", task.id, None),
        ("queued", "ana", answer.id, None),
    ]
    assert (seen.rung, seen.synced) == ({"ana", "bo"}, True)
    assert receipt(local, task) == ("answered", None, 1, None, local.now - 5, local.now, answer.id)
    with refused(local, "already_closed", f"{task.id} has already ended as answered. Send a note instead."):
        worker.reply("again", task.id)
    with refused(local, "already_closed", f"{task.id} has already ended (answered), so there is nothing to cancel."):
        ana.cancel(task.id)


@pytest.mark.parametrize("who", ["ana", "human"])
def test_a_cancel_tells_the_worker_and_the_asker_unless_that_did_it(local, ana, worker, task, who):
    canceler = local.member(who)
    with effects(local) as seen:
        canceler.cancel(task.id, "not needed")
    text = f'The task {task.id} from ana to bo ended as canceled: {canceler.name} canceled it, saying "not needed".'
    assert (unread(worker), unread(ana)) == ([f"{text} Stop working on it."], [text] * (who == "human"))
    assert (seen.rung, seen.synced, ana.wait(task.id, 0).body) == ({"ana", "bo"}, True, text)
    with effects(local) as seen:
        late = worker.reply("done", task.id)
    assert late.late and seen.log[-1] == ("queued", "ana", late.id, RIDES)


def test_only_its_sender_cancels_or_supersedes_a_request(local, cy, task):
    with refused(local, "not_yours", f"Only ana, who sent {task.id}, or the human may cancel it."):
        cy.cancel(task.id)
    with refused(local, "not_yours", f"Only ana, who sent {task.id}, or the human may supersede it."):
        cy.ask("bo", "x", supersedes=task.id)


@pytest.mark.parametrize("kind", ["answer", "reject", "fail", "notice"])
def test_how_a_request_ended_cannot_be_taken_back_and_still_wakes_the_asker(local, ana, worker, task, kind):
    worker.resolve(task.id, "moot") if kind == "notice" else worker.reply("so", kind=kind)
    ending = receipt(local, task).reply
    for member in [local.human()] + [worker] * (kind != "notice"):
        with refused(local, "bad_cancel"):
            member.cancel(ending)
        with refused(local, "bad_cancel"):
            member.tell("ana", "no, this", supersedes=ending)
    assert ana.recv(0).message.id == ending


def test_a_decision_is_replaced_only_by_a_decision(local, ana, worker, task):
    decision = ana.tell("bo", "x", "decision")
    with refused(local, "bad_cancel", f"A decision stays in the record until another has --supersedes {decision.id}."):
        ana.cancel(decision.id)
    for kind, old in (("note", decision), ("decision", task)):
        with refused(local, "bad_supersede"):
            ana.tell("bo", "y", kind, supersedes=old.id)
    new = worker.tell("ana", "y", "decision", supersedes=decision.id)
    assert receipt(local, decision)[::3][:2] == ("superseded", f"{new.id} replaces it")


def test_resolving_a_note_puts_it_away(local, ana, worker):
    note = ana.tell("bo", "x")
    with refused(local, "not_pending"):
        worker.reply("y", note.id)
    with effects(local) as seen:
        worker.resolve(note.id, "read")
    assert (seen.log, seen.rung, seen.synced) == ([("seen", "bo", note.id, None)], set(), True)


def test_an_askers_update_needs_a_worker_and_ends_with_a_request_that_never_started(local, ana, worker):
    task = ana.ask("bo", "x", "task")
    with effects(local) as seen:
        update = ana.reply("more", task.id, "update")
    assert seen.log[-1] == ("queued", "bo", update.id, "suppressed: waits for its request")
    ana.cancel(task.id)
    assert (receipt(local, update).reason, unread(worker)) == ("its request has ended", [])
    with refused(local, "not_pending", f"Nobody has {task.id} at present. To change a waiting request, supersede it."):
        ana.reply("more", task.id, "update")


def test_a_retry_is_for_a_request_with_no_result_and_drops_a_deadline_that_has_passed(local, ana, cy, worker, task):
    with refused(
        local, "not_dead", f"{task.id} is not dead, failed, unanswered or timed out, so there is nothing to retry."
    ):
        ana.retry(task.id)
    worker.run_ended(), deliver(worker), worker.run_ended()
    with refused(local, "not_yours"):
        cy.retry(task.id)
    ana.wait(task.id, 0)
    with effects(local) as seen:
        assert [it.id for it in ana.retry(task.id)] == [task.id]
    assert seen.log == [("retry", "bo", task.id, None), ("queued", "bo", task.id, None)]
    assert (seen.rung, seen.synced, receipt(local, task).attempt) == ({"ana", "bo"}, True, 1)
    late = ana.ask("bo", "x", deadline="1m")
    local.now += 60
    assert [(it.deadline_at, it.receipts["bo"].state) for it in ana.retry(late.id)] == [(None, "queued")]


def test_a_strangers_mail_is_held_until_a_human_allows_it(local, ana, worker):
    with effects(local) as seen:
        worker.remove_peer("ana")
    assert (seen.log, seen.rung, seen.synced) == ([("detach", "bo", None, "ana")], {"bo"}, True)
    with effects(local) as seen:
        task = ana.ask("bo", "x")
    assert seen.log[-1] == ("held", "bo", task.id, "its sender is not a peer")
    for code, act in (
        ("not_yours", worker.allow),
        ("not_yours", worker.read),
        ("not_pending", lambda id: worker.reply("y", id)),
    ):
        with refused(local, code):
            act(task.id)
    with effects(local) as seen:
        local.human().allow(task.id)
    assert seen.log == [("allow", "bo", task.id, None), ("queued", "bo", task.id, "allowed")]
    assert (seen.rung, seen.synced) == ({"bo"}, True)
    with refused(local, "not_held", f"{task.id} is not held on this machine."):
        ana.allow(task.id)


def test_adding_a_peer_lets_only_its_held_mail_through(local, ana, cy, worker):
    worker.remove_peer()
    sent = [it.ask("bo", "x") for it in (ana, cy)]
    with refused(local, "bad_peer", "bo cannot be its own peer."):
        worker.add_peer("bo")
    with effects(local) as seen:
        worker.add_peer("ana", primary=True)
    assert (seen.log[0], [local.state(it) for it in sent]) == (("attach", "bo", None, "ana"), ["queued", "held"])
    worker.add_peer("cy"), worker.remove_peer("cy")
    assert worker.status()[1:3] == (["ana"], "ana")
    worker.remove_peer("ana"), worker.add_peer("ana")
    assert worker.status()[1:3] == (["ana"], None)


def test_the_brake_tells_the_human_once_and_allowing_lifts_it(local, ana, cy, worker):
    local.team.budget(wakes=2)
    sent = [worker.ask("ana", "x") for _ in range(4)] + [worker.ask("cy", "x")]
    assert [local.state(it) for it in sent] == ["queued", "queued", "held", "held", "queued"]
    assert unread(local.human()) == [
        "bo has woken ana 2 times with no word from you, so its mail is held. "
        f"Prompt bo, or run `team allow {sent[2].id}`; `team budget` changes the number."
    ]
    assert [it.id for it in local.human().allow()] == [sent[2].id, sent[3].id]
    assert local.state(worker.ask("ana", "x")) == "queued"


def test_a_pause_and_a_resume_ring_everyone(local, ana, worker):
    for paused, event, status in ((True, "pause", "blocked"), (False, "resume", "idle")):
        with effects(local) as seen:
            local.team.pause(paused)
        assert (seen.log, seen.rung, seen.synced) == ([(event, None, None, None)], {"ana", "bo", "cy", "user"}, True)
        assert (local.team.is_paused(), local.status("bo")) == (paused, status)


@pytest.mark.parametrize(("cap", "status"), [(0, "blocked"), (0.5, "idle"), (-0.5, "idle")])
def test_a_cap_on_cost(local, worker, cap, status):
    with effects(local) as seen:
        local.team.budget(member="bo", cost=cap)
    assert (seen.log, seen.rung, seen.synced) == ([("budget", None, None, None)], {"bo"}, True)
    assert costs_and_caps(local) == ({"bo": (0, cap)} if cap >= 0 else {})
    assert local.status("bo") == status


def test_what_a_harness_reports_is_logged_and_wakes_nobody(local, worker, task):
    worker.share(True)
    with effects(local) as seen:
        worker.usage(7, None), worker.compacted(), worker.blocked(None)
        worker.run_ended(text="\ud800" + "x" * limits.READ_CHARS, background=True)
    assert seen.log == [
        ("usage", "bo", task.id, {"tokens": 7, "cost": None}),
        ("compacted", "bo", None, None),
        ("shared", "bo", None, "?" + "x" * (limits.READ_CHARS - 1)),
    ]
    assert (seen.rung, seen.synced) == (set(), False)


def test_a_members_own_settings(local, ana, worker):
    with effects(local) as seen:
        worker.auto("digest")
        assert [worker.watch("ana"), worker.watch("cy"), worker.watch(remove="ana")] == [["ana"], ["ana", "cy"], ["cy"]]
    assert (seen.log, seen.rung, seen.synced) == ([("auto", "bo", None, "digest")], {"bo"}, True)
    assert [worker.label(["QA", "web"]), worker.label(["db"], ["qa"])] == [["QA", "web"], ["web", "db"]]
    with effects(local) as seen:
        assert (worker.label(), worker.watch()) == (["web", "db"], ["cy"])
    assert (seen.log, seen.rung, seen.synced) == ([], set(), False)


def test_a_claim_ends_with_the_request_that_it_is_for(local, worker, task):
    with effects(local) as seen:
        (hold,) = worker.claim("a.py")
    assert (seen.log, seen.rung, seen.synced) == ([("claim", "bo", task.id, hold.glob)], set(), True)
    with effects(local) as seen:
        worker.reply("done")
    assert ("release", "bo", task.id, f"{hold.glob}: its request has ended") in seen.log


def test_a_removed_members_process_is_rung_and_stops(local, ana, worker, task):
    worker.bell.drain()
    with effects(local) as seen:
        local.team.remove("bo")
    assert inside.is_rung(worker.bell)
    assert (seen.log[0], seen.rung, seen.synced) == (("leave", "bo", None, "was removed"), {"ana", "bo"}, True)
    assert unread(ana) == [f"The task {task.id} from ana to bo ended as failed: bo was removed."]
    with pytest.raises(Evicted, match="was removed from the team"):
        worker.take_mail(injects_while_running=True)


def test_a_takeover_rings_the_old_holder_and_hands_its_work_on(local, worker, task):
    with refused(local, "seat_taken"):
        local.agent("bo")
    worker.bell.drain()
    with effects(local) as seen:
        successor = local.agent("bo", takeover=True)
    assert seen.log == [
        ("takeover", "bo", None, None),
        ("queued", "bo", task.id, "another process took the name over"),
        ("online", "bo", None, "test"),
    ]
    assert inside.is_rung(worker.bell) and ids(deliver(successor)) == [task.id]


@pytest.mark.parametrize("batch", [2, 500])
def test_the_mail_of_one_who_left_never_reaches_a_namesake(local, ana, bo, monkeypatch, batch):
    monkeypatch.setattr(limits, "BATCH", batch)
    mail = [ana.reply("secret", bo.ask("ana", "password?").id), *(ana.tell("bo", "x") for _ in range(5))]
    bo.leave()
    namesake = local.member("bo")
    assert (namesake.recv(0, notes=True), unread(namesake), ana.recv(0)) == (None, [], None)
    assert {local.state(it) for it in mail} == {"failed"} and inside.breaches(local.team) == []


def test_leaving_and_joining_lifts_neither_the_cap_nor_the_brake(local, ana, cy, worker):
    local.team.budget(wakes=1, member="bo", cost=1)
    worker.ask("ana", "x"), worker.usage(1, 0.75), worker.usage(1, 0.5), worker.remove_peer("cy")
    worker.leave()
    again = local.agent("bo")
    assert costs_and_caps(local) == {"bo": (1.25, 1)}
    assert (local.status("bo"), local.state(again.ask("ana", "x")), again.status().peers) == (
        "blocked",
        "held",
        ["ana"],
    )


def test_a_person_who_left_goes_on_as_a_person_even_if_an_agent_took_their_name(local, ana):
    human = local.human()
    human.leave()
    local.agent("user")
    assert human.tell("ana", "x").sender == human.name == "user-2"
    assert [it.name for it in local.team.roster() if it.human] == ["user-2"]
    human.leave()
    assert human.join().human


def test_the_counts_in_a_members_standing(local, ana, cy, worker, task):
    worker.remove_peer("cy")
    ana.ask("bo", "x"), ana.ask("bo", "x", "task"), ana.tell("bo", "x"), cy.tell("bo", "x")
    ana.reply("which?", worker.ask("ana", "x").id, "clarify")
    standing = worker.status()
    assert (standing.actionable, standing.unread, standing.held, standing.me.queued) == (4, 1, 1, 2)
    assert [it.id for it in standing.active] == [task.id]


def test_a_transaction_keeps_its_count_of_each_lane_right(local, ana, bo):
    for _ in range(4):
        ana.tell("bo", "x")
    with local.team.engine as tx:
        for count in (1, 2, 3):
            tx.lane_sizes("bo"), notices.send(tx, tx.member("bo"), "y"), settle(tx)
            assert tx.lane_sizes("bo") == {"step": 4, "next": count}


def test_a_failed_run_makes_nothing_due_before_its_pause_is_over(local):
    bo = local.agent("bo")
    with local.team.engine as tx:
        runs.fail(tx, tx.member(bo.name), "overloaded", [], "other", starts_over=False)
        assert tx.due == tx.now + 15


def test_a_path_is_checked_against_many_claims_that_begin_alike(local, ana, bo):
    ana.claim(*(f"src/*{number}*/*.py" for number in range(100)))
    assert [it.glob.rpartition("/")[2] for it in bo.claim("src/a/b.py")] == ["b.py"]


def test_a_part_that_logs_what_cannot_be_stored_fails_alone(local):
    failures = []
    with local.team.engine as tx:
        faults.each(tx, ["\ud800", "fine"], lambda it: tx.log("fault", None, None, it), lambda *it: failures.append(it))
    assert (len(failures), [it.detail for it in local.team.events() if it.event == "fault"]) == (1, ["fine"])
