"""When a worker has something to wait for and so is not reminded, and who gets a request from a pool."""

import pytest

from core.local import DAY, HOUR, MINUTE, crash, deliver, ids, logged, unread
from core.probes import receipt, refused, turn
from teammates import Refused
from teammates.protocol import limits


@pytest.fixture
def bo(local):
    return local.agent("bo", labels=["qa"])


@pytest.fixture
def task(ana, bo):
    task = ana.ask("bo", "the task", "task")
    deliver(bo)
    return task


def is_reminded(local, agent):
    agent.run_ended()
    return bool(logged(local, "remind"))


def busy(local, name):
    agent = local.agent(name, labels=["qa"])
    agent.run_started(by_human=True)
    return agent


# Parts


@pytest.mark.parametrize(("priority", "deadlocked"), [("normal", True), ("urgent", False)])
def test_a_part_cannot_start_after_a_task_that_queues_behind_its_parent(local, ana, bo, cy, task, priority, deadlocked):
    bo.ask("cy", "part", after=[ana.ask("bo", "first", "task", priority=priority).id])
    assert is_reminded(local, bo) == deadlocked


@pytest.mark.parametrize("asker", ["al", "zed"])
@pytest.mark.parametrize("pool", ["only bo", "bo and di", "nobody", "sub-request"])
def test_a_part_cannot_start_after_pooled_work_that_only_its_own_sender_could_take(local, bo, cy, task, asker, pool):
    if pool == "bo and di":
        busy(local, "di")
    label, parent = "@ops" if pool == "nobody" else "@qa", task.id if pool == "sub-request" else None
    first = local.member(asker, labels=["qa"]).ask(label, "first", any=True, parent=parent)
    bo.ask("cy", "part", after=[first.id])
    assert is_reminded(local, bo) == (pool == "only bo")


def test_a_part_that_is_sure_to_start_is_waited_for_beyond_a_day(local, ana, bo, cy, task):
    di = local.agent("di")
    first = ana.ask("di", "first")
    deliver(di)
    bo.ask("cy", "part", after=[first.id])
    bo.run_ended()
    turn(local, DAY + HOUR)
    assert (logged(local, "remind"), local.state(task)) == ([], "seen")


@pytest.mark.parametrize("answer", ["wanted", "called off", "held"])
def test_an_unread_answer_spares_a_reminder_only_if_it_will_wake_the_worker(local, bo, cy, task, answer):
    part = bo.ask("cy", "part")
    if answer == "called off":
        bo.cancel(part.id)
    elif answer == "held":
        bo.remove_peer("cy")
    cy.reply("done", part.id)
    assert is_reminded(local, bo) == (answer != "wanted")


@pytest.mark.parametrize("name", ["al", "zed"])
def test_nobody_waits_for_the_worker_of_a_canceled_part_to_read_that(local, bo, task, name):
    helper = local.member(name)
    part = bo.ask(name, "part")
    helper.recv(0)
    bo.cancel(part.id)
    assert is_reminded(local, bo)


def test_a_run_that_an_answer_to_a_part_began_is_stopped_with_the_parent(ana, bo, cy, task):
    part = bo.ask("cy", "part")
    bo.run_ended()
    answer = cy.reply("done", part.id)
    assert ids(deliver(bo)) == [answer.id]
    ana.cancel(task.id)
    assert bo.take_mail(injects_while_running=True).stop


def test_a_part_belongs_to_the_request_that_was_handed_over_last(local, ana, bo, cy, task):
    local.now += 1
    urgent = ana.ask("bo", "now", priority="urgent")
    deliver(bo)
    local.now += 1
    bo.reply("still at it", task.id, "update")
    part = bo.ask("cy", "part")
    assert (part.parent, part.hops, urgent.hops) == (urgent.id, 1, 0)


def test_asking_back_earns_a_worker_another_reminder(local, ana, bo, task):
    bo.run_ended()
    deliver(bo)
    ana.reply("this one", bo.reply("which?", task.id, "clarify").id)
    deliver(bo)
    bo.run_ended()
    assert (len(logged(local, "remind")), local.state(task)) == (2, "seen")


def test_a_request_that_is_due_a_reminder_comes_afresh_to_a_new_conversation(local, bo, task):
    bo.run_ended()
    bo.new_session("another")
    assert (local.state(task), ids(deliver(bo))) == ("queued", [task.id])


def test_a_clarify_that_a_new_conversation_reads_for_itself_gets_its_reminder(local, bo, cy):
    clarify = cy.reply("which?", bo.ask("cy", "x").id, "clarify")
    deliver(bo)
    bo.new_session("another")
    bo.run_started(by_human=True)
    bo.read(clarify.id)
    assert is_reminded(local, bo)


# Coming after


def test_a_released_request_goes_on_with_one_worker_when_the_other_has_answered(local, ana, bo, cy):
    first = ana.ask("cy", "first")
    second = ana.ask("bo,cy", "second", after=[first.id])
    cy.reply("one", first.id)
    deliver(bo)
    cy.reply("two", second.id)
    assert (local.state(second, "bo"), local.state(second, "cy")) == ("seen", "answered")


def test_a_canceled_request_no_longer_counts_among_those_that_come_after_another(local, ana, cy, monkeypatch):
    monkeypatch.setattr(limits, "DEPENDENTS", 1)
    first = ana.ask("cy", "first")
    second = ana.ask("cy", "second", after=[first.id])
    with refused(local, "limit"):
        ana.ask("cy", "third", after=[first.id])
    ana.cancel(second.id)
    assert local.state(ana.ask("cy", "third", after=[first.id])) == "blocked"


# Pools


def test_a_waiting_member_takes_only_a_sub_request_from_a_pool(local, ana, bo, cy, task):
    bo.ask("cy", "part")
    bo.run_ended()
    plain = ana.ask("@qa", "plain", any=True)
    sub = ana.ask("@qa", "sub", any=True, parent=task.id)
    assert (ids(deliver(bo)), list(ana.show(plain.id).receipts), logged(local, "canceled")) == ([sub.id], ["@qa"], [])


def test_an_idle_member_goes_before_one_that_has_been_waiting_longer(local, ana, bo, cy, task):
    bo.ask("cy", "part")
    bo.run_ended()
    local.now += MINUTE
    di = local.agent("di", labels=["qa"])
    sub = ana.ask("@qa", "sub", any=True, parent=task.id)
    assert ids(deliver(di)) == [sub.id]


def test_a_rejected_request_passes_over_all_who_have_rejected_it(local, ana, bo):
    takers = [bo]
    for name in ("cy", "di"):
        local.now += 1
        takers.append(local.agent(name, labels=["qa"]))
    request = ana.ask("@qa", "x", any=True)
    for taker in takers:
        assert unread(taker) == ["x"]
        taker.reply("no", request.id, "reject")
    assert local.state(request) == "rejected"


def test_a_rejected_request_ends_only_when_the_last_other_taker_drops_the_label(local, ana, bo):
    cy, di = busy(local, "cy"), busy(local, "di")
    request = ana.ask("@qa", "x", any=True)
    bo.reply("no", request.id, "reject")
    cy.label(remove=["qa"])
    assert local.state(request) == "queued"
    di.label(remove=["qa"])
    assert local.state(request) == "rejected"


@pytest.mark.parametrize("mishap", ["crash", "silence"])
def test_a_request_goes_back_to_its_pool_although_nobody_else_has_the_label(local, ana, mishap):
    worker = local.member("cy", labels=["qa"])
    worker.recv(0)
    request = ana.ask("@qa", "x", any=True)
    assert worker.recv(0).message.id == request.id
    if mishap == "crash":
        crash(worker)
        local.team.roster()
    else:
        worker.close()
        turn(local, 20 * MINUTE)
    assert (local.state(request, "@qa"), receipt(local, request).attempt) == ("queued", 2)


@pytest.mark.parametrize(("early", "state"), [(1, "queued"), (0, "timed_out")])
def test_a_pool_stops_counting_on_a_taker_whose_run_has_lasted_a_week(local, ana, early, state):
    busy(local, "di")
    local.now += 6 * DAY - early
    request = ana.ask("@qa", "x", any=True)
    local.now += DAY
    assert local.state(request) == state


# One request at a time


def test_a_worker_is_handed_one_of_two_questions(ana, bo):
    first, _ = (ana.ask("bo", text) for text in "xy")
    assert ids(deliver(bo)) == [first.id]


def test_a_waiting_worker_is_idle_once_its_request_is_resolved(local, bo, task):
    bo.run_ended()
    assert local.status("bo") == "waiting"
    bo.resolve(task.id, "no need")
    assert local.status("bo") == "idle"


@pytest.mark.parametrize("names_its_parent", [False, True])
@pytest.mark.parametrize("ending", ["canceled", "superseded"])
def test_a_worker_cannot_hand_out_a_part_of_what_has_just_been_called_off(ana, bo, cy, ending, names_its_parent):
    task = ana.ask("bo", "x", "task")
    deliver(bo)
    ana.cancel(task.id) if ending == "canceled" else ana.ask("bo", "y", "task", supersedes=task.id)
    with pytest.raises(Refused, match=f"has ended as {ending}, so nothing was sent"):
        bo.ask("cy", "part", parent=task.id if names_its_parent else None)
    assert unread(cy) == []
    bo.run_ended(), deliver(bo), bo.ask("cy", "other")
    assert unread(cy) == ["other"]
