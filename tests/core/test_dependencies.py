"""Requests that come after others: who may read the results, what they cost, and circles."""

import pytest

from core.histories import inside
from core.local import HOUR, deliver, ids
from core.probes import effects, exactly_after, prune, receipt, refused
from teammates.protocol import limits

WITHHELD = "(answered; only its own asker may read the answer)"


@pytest.fixture
def worker(local):
    return local.agent("di", labels=["qa"])


def is_reminded(worker):
    worker.run_ended()
    return any("reminder:" in it.text for it in deliver(worker))


def test_a_blocked_request_wakes_its_worker_only_when_all_are_answered(local, ana, bo, cy):
    one, other = ana.ask("bo", "1"), ana.ask("bo", "2")
    with effects(local) as seen:
        last = ana.ask("cy", "3", after=[one.id, other.id])
        bo.reply("two", other.id)
    assert ("blocked", "cy", last.id, "waits for other requests") in seen.log and "cy" not in seen.rung
    with effects(local) as seen:
        bo.reply("one", one.id)
    assert "cy" in seen.rung
    assert [it[:3] for it in cy.recv(0).message.results] == [(one.id, "bo", "one"), (other.id, "bo", "two")]


@pytest.mark.parametrize(("who", "body"), [("ana", "secret"), ("bo", "secret"), ("human", "secret"), ("cy", WITHHELD)])
def test_anyone_may_come_after_a_request_but_only_a_party_gets_its_answer(local, ana, bo, cy, who, body):
    first = ana.ask("bo", "password?")
    local.member(who).ask("cy", "then", after=[first.id])
    bo.reply("secret", first.id)
    delivery = cy.recv(0)
    assert [it.body for it in delivery.message.results] == [body]
    assert ("secret" in delivery.text) == (body == "secret")


def test_nobody_waits_for_or_reads_anothers_answer(local, ana, bo, cy):
    first = ana.ask("bo", "password?")
    answer = bo.reply("secret")
    with refused(local, "not_yours", f"Only ana, who sent {first.id}, or the human may wait for it."):
        cy.wait(first.id, 0)
    with refused(local, "not_yours", f"{answer.id} is not among the mail of cy."):
        cy.read(answer.id)
    assert (local.human().wait(first.id, 0).id, local.state(answer)) == (answer.id, "queued")


def test_reading_ones_own_blocked_request_leaves_it_blocked(local, ana, bo):
    blocked = ana.ask("ana", "then check it", after=[ana.ask("bo", "build").id])
    with effects(local) as seen:
        assert ana.read(blocked.id).receipts["ana"].state == "blocked"
    assert (seen.log, ana.recv(0)) == ([], None)


def test_the_limits_on_coming_after(local, ana, bo, monkeypatch):
    monkeypatch.setattr(limits, "DEPENDENCIES", 2)
    monkeypatch.setattr(limits, "DEPENDENTS", 2)
    needed, note = [ana.ask("bo", "x").id for _ in range(3)], ana.tell("bo", "x")
    with refused(local, "limit", "A request may come after 2 others at most."):
        ana.ask("bo", "y", after=needed)
    assert [local.state(ana.ask("bo", "y", after=needed[:2])) for _ in range(2)] == ["blocked"] * 2
    with refused(local, "limit", f"2 requests come after {needed[0]} already, which is the limit."):
        ana.ask("bo", "y", after=needed[:1])
    with refused(
        local, "bad_dependency", f"--after takes requests that were sent from this machine; {note.id} is not."
    ):
        ana.ask("bo", "y", after=[note.id])


def test_the_results_of_a_request_share_the_room_of_one_body(local, ana, bo, cy, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "BODY_BYTES", 20)
    (tmp_path / "log").write_text("x")
    one, other = ana.ask("bo", "1"), ana.ask("bo", "2")
    fits, long = bo.reply("x" * 10, one.id, attach=[tmp_path / "log"]), bo.reply("xxxxxxxxxé", other.id)
    assert [it.body for it in ana.ask("cy", "3", after=[one.id, other.id]).results] == [
        f"{'x' * 10}\n(attached, on the asker's machine: {fits.attachments[0].path})",
        f"{'x' * 9}\n(shortened; the whole is in message {long.id})",
    ]


def test_an_answer_is_stored_once_for_all_that_come_after_it(local, ana, bo, cy):
    first, body = ana.ask("bo", "1"), "x " * (limits.BODY_BYTES // 2)
    later = [ana.ask("cy", "2", after=[first.id]) for _ in range(20)]
    bo.reply(body)
    ((size,),) = inside.sql(local.team, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    assert size < 4 * limits.BODY_BYTES
    assert all(local.team.show(it.id).results[0].body == body for it in later)


@pytest.mark.parametrize("ending", ["answered", "canceled", "timed_out"])
@pytest.mark.parametrize("how", ["cancel", "supersede"])
def test_a_request_can_end_after_one_that_came_after_it_was_pruned(local, ana, bo, cy, how, ending):
    first = ana.ask("bo", "1")
    second = ana.ask("cy", "2", after=[first.id])
    ana.cancel(second.id) if how == "cancel" else ana.ask("cy", "instead", supersedes=second.id)
    local.now += HOUR
    ana.tell("bo", "newest")
    assert prune(local).messages == 2
    if ending == "answered":
        bo.reply("yes")
    elif ending == "canceled":
        ana.cancel(first.id)
    local.now += 24 * HOUR
    assert (local.state(first), inside.breaches(local.team)) == (ending, [])


def test_a_retry_has_its_results_after_a_prune(local, ana, bo, cy):
    first = ana.ask("bo", "1")
    local.now += 1
    second = ana.ask("cy", "2", after=[first.id])
    bo.reply("yes", first.id), ana.wait(first.id, 0)
    local.now += 24 * HOUR
    assert prune(local).messages == 0
    ana.retry(second.id)
    assert [it.body for it in cy.recv(0).message.results] == ["yes"]


def test_a_blocked_request_ends_with_what_it_comes_after_or_at_its_deadline(local, ana, bo, cy):
    first = ana.ask("bo", "1")
    hurried, patient = ana.ask("cy", "2", after=[first.id], deadline="1h"), ana.ask("cy", "3", after=[first.id])
    exactly_after(local, HOUR)
    assert (local.state(hurried), local.state(patient)) == ("timed_out", "blocked")
    bo.reply("no", kind="reject")
    assert receipt(local, patient).reason == f"it was to come after {first.id}, which ended as rejected"
    assert inside.breaches(local.team) == []


def test_a_worker_awaits_its_sub_request_that_comes_after_anothers_work(local, ana, bo, cy, worker, task):
    build = ana.ask("bo", "build", "task")
    bo.recv(0)
    bo.reply("soon", kind="clarify")
    part = worker.ask("cy", "test it", "task", after=[build.id])
    assert not is_reminded(worker)
    local.now += 2 * HOUR
    assert (deliver(worker), local.state(task), local.state(part)) == ([], "seen", "blocked")
    bo.reply("built", build.id)
    answer = cy.reply("green", part.id)
    assert deliver(worker)[0].message.id == answer.id


@pytest.mark.parametrize("circle", ["itself", "a chain", "its own queue", "its own label", "another worker"])
def test_a_sub_request_that_can_never_start_holds_nothing_open(local, ana, bo, cy, worker, task, circle):
    if circle == "another worker":
        needed = ana.ask("bo", "x", "task")
        bo.recv(0)
        bo.ask("cy", "y", after=[task.id])
    else:
        needed = {
            "itself": lambda: task,
            "a chain": lambda: ana.ask("bo", "x", after=[task.id]),
            "its own queue": lambda: ana.ask("di", "x", "task"),
            "its own label": lambda: ana.ask("@qa", "x", "task", any=True),
        }[circle]()
    part = worker.ask("cy", "test it", "task", after=[needed.id])
    assert is_reminded(worker)
    worker.run_ended()
    assert local.state(task) == "unanswered"
    assert receipt(local, part).reason == f"the request that it was for, {task.id}, has ended"


def test_a_chain_into_a_labels_queue_has_the_benefit_of_the_doubt_for_a_day(local, ana, cy, worker, task):
    for name in ("ed", "flo"):
        local.agent(name, labels=["ops"]).run_started(by_human=True)
    worker.ask("cy", "test it", "task", after=[ana.ask("@ops", "x", "task", any=True).id])
    local.now += 24 * HOUR - 1
    assert not is_reminded(worker)
    local.now += 1
    assert is_reminded(worker)


def test_an_answer_lets_sub_requests_go_on_but_not_a_clarify(local, cy, worker, task):
    part, clarify = worker.ask("cy", "x"), worker.reply("which?", task.id, "clarify")
    worker.reply("done", task.id)
    assert (local.state(part), local.state(clarify)) == ("queued", "canceled")


def test_a_part_that_waits_for_pool_work_which_only_its_own_worker_can_still_take_is_not_awaited(local, ana):
    bo, cy = local.agent("bo", labels=["qa"]), local.agent("cy", labels=["qa"])
    task = ana.ask("bo", "x", "task")
    deliver(bo)
    pooled = ana.ask("@qa", "y", "task", any=True)
    deliver(cy)
    cy.reply("not mine", pooled.id, "reject")
    bo.ask("ana", "part", "task", after=[pooled.id])
    bo.run_ended()
    assert ids(deliver(bo)) == [task.id]
