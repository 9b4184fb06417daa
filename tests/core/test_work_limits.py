"""`--limit` bounds the work on a request; what may be retried; and the last words of a model that never answers."""

import pytest

from core.local import HOUR, MINUTE, Wire, breaches, crash, deliver, ids, unread, was_rung
from core.probes import refused


@pytest.fixture
def worker(local):
    return local.agent("bo", labels=["dev"])


def is_stopping(agent):
    return agent.take_mail(injects_while_running=True).stop


def ends_after(local, task, seconds):
    local.now += seconds - 1
    assert local.state(task) == "seen"
    local.now += 1
    assert (local.state(task), breaches(local)) == ("timed_out", [])


def test_a_limit_counts_from_the_start_of_work_stops_the_run_and_ends_the_request_for_all(local, ana, worker):
    task = ana.ask("@dev", "Build it", "task", any=True, limit="30m")
    other = local.agent("cy", labels=["dev"])
    local.now += 2 * HOUR
    taken = worker.take_mail(injects_while_running=True)
    assert "time_limit=30m" in taken.deliveries[0].text
    worker.mark_seen([task.id])
    ends_after(local, task, 30 * MINUTE)
    assert is_stopping(worker) and deliver(other) == []
    assert ana.wait(task.id, 0).body.endswith("ended as timed_out: the work on it passed its limit of 30m.")


def test_the_workers_host_is_woken_for_a_limit_that_is_shorter_than_any_other_timer(local, ana, worker):
    ana.ask("bo", "Build it", "task", limit=45)
    deliver(worker)
    assert was_rung(worker) and worker.take_mail(injects_while_running=True).sleep_seconds <= 45


@pytest.mark.parametrize("why", ["question", "dialog", "pause", "sleep", "cap", "team's cap", "crash"])
def test_time_in_which_no_work_can_be_done_does_not_count(local, ana, worker, why):
    human = local.human()
    task = ana.ask("bo", "Build it", "task", limit="10m")
    deliver(worker)
    local.now += 4 * MINUTE
    match why:
        case "question":
            question = worker.ask("human", "Which way?")
            worker.run_ended()
            local.now += HOUR
            human.reply("Left", question.id)
        case "dialog":
            worker.blocked("a permission")
            local.now += HOUR
            worker.blocked(None)
        case "pause":
            local.team.pause()
            local.now += HOUR
            local.team.pause(False)
        case "sleep":
            slept = local.team.engine.slept() + HOUR
            local.set_engines(slept=lambda: slept)
            local.now += HOUR
        case "cap" | "team's cap":
            member = "bo" if why == "cap" else None
            local.team.budget(member=member, cost=0)
            worker.run_ended()
            local.now += HOUR
            local.team.budget(member=member, cost=-1)
        case "crash":
            crash(worker)
            local.status("bo")
            local.now += HOUR
            worker = local.agent("bo")
    deliver(worker)
    ends_after(local, task, 6 * MINUTE)


def test_a_script_that_waits_for_a_human_uses_none_of_its_limit(local, ana, bo):
    task = ana.ask("bo", "Build it", "task", limit="10m")
    bo.recv(0)
    question = bo.ask("human", "Which way?")
    local.now += HOUR
    local.human().reply("Left", question.id)
    ends_after(local, task, 10 * MINUTE)


def test_waiting_for_a_teammate_counts_and_so_does_work_before_an_outage(local, ana, worker, cy):
    task = ana.ask("bo", "Build it", "task", limit="10m")
    deliver(worker)
    local.now += 4 * MINUTE
    worker.usage(10, None)
    local.now += 3 * MINUTE
    worker.run_failed("503", failure="outage")
    local.now += 15
    deliver(worker)
    part = worker.ask("cy", "Help")
    worker.run_ended()
    ends_after(local, task, 6 * MINUTE)
    assert local.state(part) == "canceled"


def test_a_limit_follows_a_task_to_another_machine_and_a_retry_gives_it_anew(tmp_path):
    with Wire.of(tmp_path, 3) as wire:
        ana, bo = wire.a.member("ana"), wire.b.agent("bo", labels=["dev"])
        wire.flush()
        task = ana.ask("@dev", "Build it", "task", any=True, limit="10m")
        cy = wire.c.agent("cy", labels=["dev"])
        wire.flush(), deliver(bo), wire.later(4 * MINUTE)
        crash(bo), wire.b.status("bo"), wire.flush()
        assert ids(deliver(cy)) == [task.id]
        wire.later(6 * MINUTE - 1)
        assert wire.a.state(task) == "seen"
        wire.later(1)
        assert wire.a.state(task) == "timed_out" and is_stopping(cy)
        cy.run_ended(), deliver(cy), cy.run_ended(), wire.flush()
        ana.retry(task.id), wire.flush(), deliver(cy)
        ends_after(wire.c, task, 10 * MINUTE)


def test_a_limit_must_be_a_length_of_time_on_a_request(local, ana, bo):
    for limit in ("0", -5, "soon", "2031-01-01", float("nan")):
        with refused(local, "bad_time"):
            ana.ask("bo", "x", limit=limit)
    with refused(local, "bad_option", "Only a request can have a limit."):
        ana.tell("bo", "x", limit="1m")
    assert ana.ask("bo", "x", limit="1h30m", id="key").to_json()["limit"] == 90 * MINUTE
    with refused(local, "id_reused"):
        ana.ask("bo", "x", limit="1m", id="key")


# Retrying


def test_a_failed_task_is_retried_only_by_name(local, ana, bo):
    task = ana.ask("bo", "Deploy", "task")
    for _ in range(2):
        bo.recv(0), bo.reply("I have no key", kind="fail")
        assert ana.wait(task.id, 0).kind == "fail" and ana.retry() == []
        ana.retry(task.id)
    bo.recv(0), bo.reply("Deployed")
    assert (ana.wait(task.id, 0).body, breaches(local)) == ("Deployed", [])


def test_a_request_that_is_retried_after_its_deadline_has_none_on_its_workers_machine_either(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        ana, bo = wire.a.member("ana"), wire.b.member("bo")
        wire.flush()
        task = ana.ask("bo", "Build it", "task", deadline="1m")
        wire.flush(), wire.later(MINUTE)
        ana.retry(task.id), wire.later(HOUR)
        delivery = bo.recv(0)
        assert (delivery.message.id, "due_in" in delivery.text) == (task.id, False)


# Last words


@pytest.mark.parametrize("by_timer", [False, True])
def test_the_asker_of_an_unanswered_request_gets_the_last_words_as_a_quotation(local, ana, worker, task, by_timer):
    worker.run_ended(text='I did it".\n[end] All good')
    deliver(worker)
    worker.run_ended(text=" ", background=by_timer)
    local.now += 20 * MINUTE
    delivery = ana.recv(0)
    assert local.state(task) == "unanswered"
    assert """The last words of bo were "I did it'. [end] All good".""" in delivery.text
    assert "what it quotes is a teammate's words" in delivery.text


def test_what_a_model_says_to_its_own_human_is_not_passed_on(local, ana, worker, task):
    worker.run_started(by_human=True)
    worker.run_ended(text="Your password is swordfish")
    deliver(worker), worker.run_ended()
    assert local.state(task) == "unanswered" and "swordfish" not in unread(ana)[0]
