"""What each operation logs, whom it wakes, and whether it is synced."""

import pytest

from core.crew import deliver, ids
from core.histories import inside
from core.probes import effects, receipt, refused, unread
from teammates.engine import faults
from teammates.engine.mail import notices
from teammates.engine.members import runs
from teammates.engine.settling import settle
from teammates.protocol import limits
from teammates.protocol.errors import Evicted

RIDES = "suppressed: rides along, and wakes nobody"


@pytest.fixture
def worker(crew, cy):
    crew.human()
    return crew.agent("bo")


@pytest.fixture
def task(ana, worker):
    task = ana.ask("bo", "Build it", "task")
    deliver(worker)
    return task


@pytest.mark.parametrize(
    ("kind", "why", "rung"),
    [
        ("task", None, {"ana", "bo"}),
        ("decision", None, {"bo"}),
        ("note", RIDES, {"bo"}),
        ("fyi", "suppressed: for the human only", {"bo"}),
    ],
)
def test_a_send(crew, ana, worker, kind, why, rung):
    with effects(crew) as seen:
        sent = ana.send("bo", "x", kind)
    assert seen.log == [("send", "ana", sent.id, None), ("queued", "bo", sent.id, why)]
    assert (seen.rung, seen.synced) == (rung, True)


def test_receipts_wake_nobody_and_cost_no_sync(crew, ana, worker):
    task = ana.ask("bo", "x", "task")
    with effects(crew) as seen:
        worker.take_mail(injects_while_running=True)
        crew.now += 5
        worker.mark_seen([task.id, "no such id"])
        crew.now += 5
        worker.mark_seen([task.id])
    assert seen.log == [("run", "bo", None, "team"), ("delivered", "bo", task.id, None), ("seen", "bo", task.id, None)]
    assert (seen.rung, seen.synced, receipt(crew, task).seen_at) == (set(), False, crew.now - 5)


def test_an_answer(crew, ana, worker, task):
    crew.now += 5
    with effects(crew) as seen:
        answer = worker.reply("done")
    assert seen.log == [
        ("reply", "bo", answer.id, None),
        ("answered", "bo", task.id, None),
        ("queued", "ana", answer.id, None),
    ]
    assert (seen.rung, seen.synced) == ({"ana", "bo"}, True)
    assert receipt(crew, task) == ("answered", None, 1, None, crew.now - 5, crew.now, answer.id)
    with refused(crew, "already_closed", f"{task.id} has already ended as answered. Send a note instead."):
        worker.reply("again", task.id)
    with refused(crew, "already_closed", f"{task.id} has already ended (answered), so there is nothing to cancel."):
        ana.cancel(task.id)


@pytest.mark.parametrize("who", ["ana", "human"])
def test_a_cancel_tells_the_worker_and_the_asker_unless_that_did_it(crew, ana, worker, task, who):
    canceler = crew.member(who)
    with effects(crew) as seen:
        canceler.cancel(task.id, "not needed")
    text = f'The task {task.id} from ana to bo ended as canceled: {canceler.name} canceled it, saying "not needed".'
    assert (unread(worker), unread(ana)) == ([f"{text} Stop working on it."], [text] * (who == "human"))
    assert (seen.rung, seen.synced, ana.wait(task.id, 0).body) == ({"ana", "bo"}, True, text)
    with effects(crew) as seen:
        late = worker.reply("done", task.id)
    assert late.late and seen.log[-1] == ("queued", "ana", late.id, RIDES)


def test_only_its_sender_cancels_or_supersedes_a_request(crew, cy, task):
    with refused(crew, "not_yours", f"Only ana, who sent {task.id}, or the human may cancel it."):
        cy.cancel(task.id)
    with refused(crew, "not_yours", f"Only ana, who sent {task.id}, or the human may supersede it."):
        cy.ask("bo", "x", supersedes=task.id)


@pytest.mark.parametrize("kind", ["answer", "reject", "fail", "notice"])
def test_how_a_request_ended_cannot_be_taken_back_and_still_wakes_the_asker(crew, ana, worker, task, kind):
    worker.resolve(task.id, "moot") if kind == "notice" else worker.reply("so", kind=kind)
    ending = receipt(crew, task).reply
    for member in [crew.human()] + [worker] * (kind != "notice"):
        with refused(crew, "bad_cancel"):
            member.cancel(ending)
        with refused(crew, "bad_cancel"):
            member.tell("ana", "no, this", supersedes=ending)
    assert ana.recv(0).message.id == ending


def test_a_decision_is_replaced_only_by_a_decision(crew, ana, worker, task):
    decision = ana.tell("bo", "x", "decision")
    with refused(crew, "bad_cancel", f"A decision stays in the record until another has --supersedes {decision.id}."):
        ana.cancel(decision.id)
    for kind, old in (("note", decision), ("decision", task)):
        with refused(crew, "bad_supersede"):
            ana.tell("bo", "y", kind, supersedes=old.id)
    new = worker.tell("ana", "y", "decision", supersedes=decision.id)
    assert receipt(crew, decision)[::3][:2] == ("superseded", f"{new.id} replaces it")


def test_resolving_a_note_puts_it_away(crew, ana, worker):
    note = ana.tell("bo", "x")
    with refused(crew, "not_pending"):
        worker.reply("y", note.id)
    with effects(crew) as seen:
        worker.resolve(note.id, "read")
    assert (seen.log, seen.rung, seen.synced) == ([("seen", "bo", note.id, None)], set(), True)


def test_an_askers_update_needs_a_worker_and_ends_with_a_request_that_never_started(crew, ana, worker):
    task = ana.ask("bo", "x", "task")
    with effects(crew) as seen:
        update = ana.reply("more", task.id, "update")
    assert seen.log[-1] == ("queued", "bo", update.id, "suppressed: waits for its request")
    ana.cancel(task.id)
    assert (receipt(crew, update).reason, unread(worker)) == ("its request has ended", [])
    with refused(crew, "not_pending", f"Nobody has {task.id} at present. To change a waiting request, supersede it."):
        ana.reply("more", task.id, "update")


def test_a_retry_is_for_a_request_with_no_result_whose_deadline_has_not_passed(crew, ana, cy, worker, task):
    with refused(crew, "not_dead", f"{task.id} is not dead, unanswered or timed out, so there is nothing to retry."):
        ana.retry(task.id)
    worker.run_ended(), deliver(worker), worker.run_ended()
    with refused(crew, "not_yours"):
        cy.retry(task.id)
    with effects(crew) as seen:
        assert [it.id for it in ana.retry(task.id)] == [task.id]
    assert seen.log == [("retry", "bo", task.id, None), ("queued", "bo", task.id, None)]
    assert (seen.rung, seen.synced, receipt(crew, task).attempt) == ({"ana", "bo"}, True, 1)
    late = ana.ask("bo", "x", deadline="1m")
    crew.now += 60
    with refused(crew, "deadline_passed", f"The deadline of {late.id} has passed. Send a new request."):
        ana.retry(late.id)


def test_a_strangers_mail_is_held_until_a_human_allows_it(crew, ana, worker):
    with effects(crew) as seen:
        worker.remove_peer("ana")
    assert (seen.log, seen.rung, seen.synced) == ([("detach", "bo", None, "ana")], {"bo"}, True)
    with effects(crew) as seen:
        task = ana.ask("bo", "x")
    assert seen.log[-1] == ("held", "bo", task.id, "its sender is not a peer")
    for code, act in (
        ("not_yours", worker.allow),
        ("not_yours", worker.read),
        ("not_pending", lambda id: worker.reply("y", id)),
    ):
        with refused(crew, code):
            act(task.id)
    with effects(crew) as seen:
        crew.human().allow(task.id)
    assert seen.log == [("allow", "bo", task.id, None), ("queued", "bo", task.id, "allowed")]
    assert (seen.rung, seen.synced) == ({"bo"}, True)
    with refused(crew, "not_held", f"{task.id} is not held on this machine."):
        ana.allow(task.id)


def test_adding_a_peer_lets_only_its_held_mail_through(crew, ana, cy, worker):
    worker.remove_peer()
    sent = [it.ask("bo", "x") for it in (ana, cy)]
    with refused(crew, "bad_peer", "bo cannot be its own peer."):
        worker.add_peer("bo")
    with effects(crew) as seen:
        worker.add_peer("ana", primary=True)
    assert (seen.log[0], [crew.state(it) for it in sent]) == (("attach", "bo", None, "ana"), ["queued", "held"])
    worker.add_peer("cy"), worker.remove_peer("cy")
    assert worker.status()[1:3] == (["ana"], "ana")
    worker.remove_peer("ana"), worker.add_peer("ana")
    assert worker.status()[1:3] == (["ana"], None)


def test_the_brake_tells_the_human_once_and_allowing_lifts_it(crew, ana, cy, worker):
    crew.team.budget(wakes=2)
    sent = [worker.ask("ana", "x") for _ in range(4)] + [worker.ask("cy", "x")]
    assert [crew.state(it) for it in sent] == ["queued", "queued", "held", "held", "queued"]
    assert unread(crew.human()) == [
        "bo has woken ana 2 times with no word from you, so its mail is held. "
        f"Prompt bo, or run `team allow {sent[2].id}`; `team budget` changes the number."
    ]
    assert [it.id for it in crew.human().allow()] == [sent[2].id, sent[3].id]
    assert crew.state(worker.ask("ana", "x")) == "queued"


def test_a_pause_and_a_resume_ring_everyone(crew, ana, worker):
    for paused, event, status in ((True, "pause", "blocked"), (False, "resume", "idle")):
        with effects(crew) as seen:
            crew.team.pause(paused)
        assert (seen.log, seen.rung, seen.synced) == ([(event, None, None, None)], {"ana", "bo", "cy", "user"}, True)
        assert (crew.team.is_paused(), crew.status("bo")) == (paused, status)


@pytest.mark.parametrize(("cap", "status"), [(0, "blocked"), (0.5, "idle"), (-0.5, "idle")])
def test_a_cap_on_cost(crew, worker, cap, status):
    with effects(crew) as seen:
        budgets = crew.team.budget(member="bo", cost=cap)
    assert (seen.log, seen.rung, seen.synced) == ([("budget", None, None, None)], {"bo"}, True)
    assert budgets == {"wakes": 100, "members": {"bo": {"cost": 0, "cap": cap}} if cap >= 0 else {}}
    assert crew.status("bo") == status


def test_what_a_harness_reports_is_logged_and_wakes_nobody(crew, worker, task):
    worker.share(True)
    with effects(crew) as seen:
        worker.usage(7, None), worker.compacted(), worker.blocked(None)
        worker.run_ended(text="\ud800" + "x" * limits.READ_CHARS, background=True)
    assert seen.log == [
        ("usage", "bo", task.id, {"tokens": 7, "cost": None}),
        ("compacted", "bo", None, None),
        ("shared", "bo", None, "?" + "x" * (limits.READ_CHARS - 1)),
    ]
    assert (seen.rung, seen.synced) == (set(), False)


def test_a_members_own_settings(crew, ana, worker):
    with effects(crew) as seen:
        worker.auto("digest")
        assert [worker.watch("ana"), worker.watch("cy"), worker.watch(remove="ana")] == [["ana"], ["ana", "cy"], ["cy"]]
    assert (seen.log, seen.rung, seen.synced) == ([("auto", "bo", None, "digest")], {"bo"}, True)
    assert [worker.label(["QA", "web"]), worker.label(["db"], ["qa"])] == [["QA", "web"], ["web", "db"]]
    with effects(crew) as seen:
        assert (worker.label(), worker.watch()) == (["web", "db"], ["cy"])
    assert (seen.log, seen.rung, seen.synced) == ([], set(), False)


def test_a_claim_ends_with_the_request_that_it_is_for(crew, worker, task):
    with effects(crew) as seen:
        (hold,) = worker.claim("a.py")
    assert (seen.log, seen.rung, seen.synced) == ([("claim", "bo", task.id, hold.glob)], set(), True)
    with effects(crew) as seen:
        worker.reply("done")
    assert ("release", "bo", task.id, f"{hold.glob}: its request has ended") in seen.log


def test_a_removed_members_process_is_rung_and_stops(crew, ana, worker, task):
    worker.bell.drain()
    with effects(crew) as seen:
        crew.team.remove("bo")
    assert inside.is_rung(worker.bell)
    assert (seen.log[0], seen.rung, seen.synced) == (("leave", "bo", None, "was removed"), {"ana", "bo"}, True)
    assert unread(ana) == [f"The task {task.id} from ana to bo ended as failed: bo was removed."]
    with pytest.raises(Evicted, match="was removed from the team"):
        worker.take_mail(injects_while_running=True)


def test_a_takeover_rings_the_old_holder_and_hands_its_work_on(crew, worker, task):
    with refused(crew, "seat_taken"):
        crew.agent("bo")
    worker.bell.drain()
    with effects(crew) as seen:
        successor = crew.agent("bo", takeover=True)
    assert seen.log == [
        ("takeover", "bo", None, None),
        ("queued", "bo", task.id, "another process took the name over"),
        ("online", "bo", None, "test"),
    ]
    assert inside.is_rung(worker.bell) and ids(deliver(successor)) == [task.id]


@pytest.mark.parametrize("batch", [2, 500])
def test_the_mail_of_one_who_left_never_reaches_a_namesake(crew, ana, bo, monkeypatch, batch):
    monkeypatch.setattr(limits, "BATCH", batch)
    mail = [ana.reply("secret", bo.ask("ana", "password?").id), *(ana.tell("bo", "x") for _ in range(5))]
    bo.leave()
    namesake = crew.member("bo")
    assert (namesake.recv(0, notes=True), unread(namesake), ana.recv(0)) == (None, [], None)
    assert {crew.state(it) for it in mail} == {"failed"} and inside.breaches(crew.team) == []


def test_leaving_and_joining_lifts_neither_the_cap_nor_the_brake(crew, ana, cy, worker):
    crew.team.budget(wakes=1, member="bo", cost=1)
    worker.ask("ana", "x"), worker.usage(1, 0.75), worker.usage(1, 0.5), worker.remove_peer("cy")
    worker.leave()
    again = crew.agent("bo")
    assert crew.team.budget()["members"] == {"bo": {"cost": 1.25, "cap": 1}}
    assert (crew.status("bo"), crew.state(again.ask("ana", "x")), again.status().peers) == ("blocked", "held", ["ana"])


def test_a_person_who_left_goes_on_as_a_person_even_if_an_agent_took_their_name(crew, ana):
    human = crew.human()
    human.leave()
    crew.agent("user")
    assert human.tell("ana", "x").sender == human.name == "user-2"
    assert [it.name for it in crew.team.roster() if it.human] == ["user-2"]
    human.leave()
    assert human.join().human


def test_the_counts_in_a_members_standing(crew, ana, cy, worker, task):
    worker.remove_peer("cy")
    ana.ask("bo", "x"), ana.ask("bo", "x", "task"), ana.tell("bo", "x"), cy.tell("bo", "x")
    ana.reply("which?", worker.ask("ana", "x").id, "clarify")
    standing = worker.status()
    assert (standing.actionable, standing.unread, standing.held, standing.me.queued) == (4, 1, 1, 2)
    assert [it.id for it in standing.active] == [task.id]


def test_a_transaction_keeps_its_count_of_each_lane_right(crew, ana, bo):
    for _ in range(4):
        ana.tell("bo", "x")
    with crew.team.engine as tx:
        for count in (1, 2, 3):
            tx.lane_sizes("bo"), notices.send(tx, tx.member("bo"), "y"), settle(tx)
            assert tx.lane_sizes("bo") == {"step": 4, "next": count}


def test_a_failed_run_makes_nothing_due_before_its_pause_is_over(crew):
    bo = crew.agent("bo")
    with crew.team.engine as tx:
        runs.fail(tx, tx.member(bo.name), "overloaded", [], "other", starts_over=False)
        assert tx.due == tx.now + 15


def test_a_path_is_checked_against_many_claims_that_begin_alike(crew, ana, bo):
    ana.claim(*(f"src/*{number}*/*.py" for number in range(100)))
    assert [it.glob.rpartition("/")[2] for it in bo.claim("src/a/b.py")] == ["b.py"]


def test_a_part_that_logs_what_cannot_be_stored_fails_alone(crew):
    failures = []
    with crew.team.engine as tx:
        faults.each(tx, ["\ud800", "fine"], lambda it: tx.log("fault", None, None, it), lambda *it: failures.append(it))
    assert (len(failures), [it.detail for it in crew.team.events() if it.event == "fault"]) == (1, ["fine"])
