"""Canceling, retrying, repeating and updating what has been sent, and the refusals on the way."""

from contextlib import closing
from datetime import UTC, datetime

import apsw
import pytest

from core.local import HOUR, crash, deliver, ids, unread, woken_with
from core.probes import effects, refused
from teammates import Refused


def kill(local, request, **options):
    """Make a dead letter of the request that bo would get next."""
    for _ in range(3):
        bo = local.agent("bo", **options)
        assert ids(deliver(bo)) == [request.id]
        crash(bo)
        local.team.roster()
    assert local.state(request) == "dead"
    return request


# Sending


def test_a_message_to_several_is_in_its_senders_group_thread(ana, bo, cy):
    assert ana.tell("bo,cy", "x").thread == "group/ana"


def test_a_deadline_of_this_very_moment_has_passed(local, ana, bo):
    with refused(local, "deadline_passed"):
        ana.ask("bo", "x", deadline=datetime.fromtimestamp(local.now, UTC).isoformat())


def test_five_members_are_woken_without_a_yes_and_six_with_one(local, ana):
    for number in range(5):
        local.member(f"m{number}")
    assert len(ana.ask("*", "x").to) == 5
    local.member("m5")
    with refused(local, "needs_yes"):
        ana.ask("*", "x")
    assert len(ana.ask("*", "x", yes=True).to) == 6


def test_the_sender_of_a_request_is_rung_and_that_of_an_answer_is_not(local, ana, bo):
    with effects(local) as asking:
        request = ana.ask("bo", "x")
    ana.cancel(request.id)
    with effects(local) as answering:
        bo.reply("late", request.id)
    assert (asking.rung, answering.rung) == ({"ana", "bo"}, {"ana"})


def test_two_queued_requests_are_first_and_second(ana, bo):
    assert [ana.ask("bo", text).receipts["bo"].position for text in "xy"] == [1, 2]


@pytest.mark.parametrize("id", ["x" * 200, "\udcff"], ids=["long", "not text"])
def test_an_id_that_cannot_be_one_is_unknown(local, ana, id):
    with pytest.raises(Refused, match="There is no message") as caught:
        local.team.show(id)
    assert (caught.value.code, f" {id[:100]!r} in " in caught.value.message) == ("unknown_id", True)


@pytest.mark.parametrize("contents", ["", "a longer plan"])
def test_a_repeat_is_refused_if_its_file_has_shrunk_or_grown(local, ana, bo, tmp_path, contents):
    (tmp_path / "plan").write_text("a plan")
    ana.tell("bo", "x", id="k", attach=["plan"])
    (tmp_path / "plan").write_text(contents)
    with refused(local, "id_reused"):
        ana.tell("bo", "x", id="k", attach=["plan"])


def forget_digests(local):
    """Leave the keys as an upgrade from format 1 does."""
    with closing(apsw.Connection(f"{local.team.engine.root}/team.db")) as store:
        store.execute("UPDATE sent SET digest = NULL")


@pytest.mark.parametrize("to", ["bo,cy", "Bo", "*", "@qa", "bo,human", None])
def test_a_key_from_format_1_is_repeated_by_the_same_words_to_no_new_name(local, ana, bo, cy, to):
    first = ana.tell("bo,cy", "m", id="k")
    forget_digests(local)
    assert ana.tell(to, "m", id="k").id == first.id


@pytest.mark.parametrize(
    ("to", "text", "kind"), [("cy", "m", "note"), ("bo", "a", "note"), ("bo", "z", "note"), ("bo", "m", "fyi")]
)
def test_a_key_from_format_1_is_refused_for_another_name_text_or_kind(local, ana, bo, cy, to, text, kind):
    ana.tell("bo", "m", id="k")
    forget_digests(local)
    with refused(local, "id_reused"):
        ana.tell(to, text, kind, id="k")


def test_a_key_from_format_1_is_refused_for_a_reply_to_another_request(local, ana, bo):
    first, second = ana.ask("bo", "x"), ana.ask("bo", "y")
    bo.reply("done", first.id, key="k")
    forget_digests(local)
    with refused(local, "id_reused"):
        bo.reply("done", second.id, key="k")


# Canceling


def test_a_clarify_can_be_canceled(local, ana, bo):
    clarify = bo.reply("which?", ana.ask("bo", "x").id, "clarify")
    assert local.state(bo.cancel(clarify.id)) == "canceled"


@pytest.mark.parametrize("name", ["ana", "zed"])
def test_an_asker_is_told_when_the_human_cancels_its_request(local, bo, name):
    asker = local.member(name)
    request = asker.ask("bo", "x")
    local.human().cancel(request.id)
    assert woken_with(asker) == [f"The question {request.id} from {name} to bo ended as canceled: user canceled it."]


def test_a_canceled_note_is_no_dead_letter(local, ana, bo):
    ana.tell("bo", "y", supersedes=ana.tell("bo", "x").id)
    assert unread(local.human()) == []


def test_a_worker_that_read_a_request_out_of_turn_is_told_of_its_cancel(ana, bo):
    request = ana.ask("bo", "x", "task")
    bo.read(request.id)
    ana.cancel(request.id)
    (told,) = woken_with(bo)
    assert told.endswith("ana canceled it. Stop working on it.")


def test_a_canceled_request_cannot_be_resolved(local, ana, bo):
    request = ana.cancel(ana.ask("bo", "x").id)
    with refused(local, "already_closed"):
        bo.resolve(request.id, "no need")


def test_a_dead_letter_from_a_pool_is_put_away_for_good_and_in_silence(local, ana):
    request = kill(local, ana.ask("@qa", "x", any=True), labels=["qa"])
    woken_with(ana)
    ana.cancel(request.id)
    assert (local.state(request), local.team.dead_letters(), woken_with(ana)) == ("canceled", [], [])


# Retrying


@pytest.mark.parametrize("other", ["al", "zed"])
def test_a_member_retries_only_its_own_dead_letters(local, ana, bo, other):
    request = kill(local, local.member(other).ask("bo", "x"))
    assert (ana.retry(), local.state(request)) == ([], "dead")


def test_a_request_is_not_retried_for_an_asker_that_has_left(local, ana, bo):
    request, human = kill(local, ana.ask("bo", "x")), local.human()
    ana.leave()
    advice = f"Send a new request. `team cancel {request.id}` puts this one away."
    with refused(local, "not_wanted", f"ana, who asked for {request.id}, has left the team. {advice}"):
        human.retry(request.id)


def test_retrying_all_goes_on_past_one_that_is_no_longer_wanted(local, ana, bo):
    stale, wanted = kill(local, ana.ask("bo", "x", deadline=HOUR)), kill(local, ana.ask("bo", "y"))
    local.now += HOUR
    ana.retry()
    assert (local.state(stale), local.state(wanted)) == ("canceled", "queued")


# Replying and updating


@pytest.mark.parametrize("name", ["al", "zed"])
def test_a_bystander_cannot_update_a_request(local, ana, bo, name):
    request, bystander = ana.ask("bo", "x"), local.member(name)
    with refused(local, "not_pending"):
        bystander.reply("more", request.id, "update")


@pytest.mark.parametrize("name", ["ana", "zed"])
def test_an_askers_update_wakes_the_worker(local, name):
    asker, bo = local.member(name), local.agent("bo")
    request = asker.ask("bo", "x")
    deliver(bo)
    update = asker.reply("more", request.id, "update")
    assert (ids(deliver(bo)), update.late, update.offer, request.offer) == ([update.id], False, 0, 0)


def test_a_reply_to_a_name_is_for_that_members_request(local, ana, bo, cy):
    requests = [asker.ask("bo", "x") for asker in (local.member("al"), ana, cy)]
    assert bo.reply("y", to="ana").re == requests[1].id


def test_an_unread_update_does_not_make_a_reply_ambiguous(local, ana):
    bo = local.agent("bo")
    request = ana.ask("bo", "x")
    bo.take_mail(injects_while_running=True)
    ana.reply("more", request.id, "update")
    assert bo.reply("y").re == request.id


def test_an_asker_that_answers_its_own_request_is_pointed_to_the_oldest_clarify(local, ana, bo):
    request = ana.ask("bo", "x")
    first, _ = (bo.reply(text, request.id, "clarify") for text in ("which?", "when?"))
    problem = f"The question {request.id} from ana is not an open request to ana."
    with refused(local, "not_pending", f"{problem} Reply to its clarify, {first.id}."):
        ana.reply("this", request.id)


@pytest.mark.parametrize(("budget", "state"), [(3, "held"), (4, "queued")])
def test_an_update_that_waits_for_one_request_does_not_decide_the_fate_of_anothers(local, budget, state):
    local.team.budget(wakes=budget)
    ana, bo = local.agent("ana"), local.agent("bo")
    begun, queued = ana.ask("bo", "x", "task"), ana.ask("bo", "y", "task")
    deliver(bo)
    ana.reply("more on y", queued.id, "update")
    update = ana.reply("more on x", begun.id, "update")
    bo.reply("done", begun.id)
    assert local.state(update) == state


def test_an_update_that_is_on_its_way_to_the_model_is_not_replaced(local, bo):
    ana = local.agent("ana")
    request = ana.ask("bo", "x")
    first = bo.reply("begun", request.id, "update")
    assert ana.riders(new_run=True)[0] == [first.id]
    bo.reply("half done", request.id, "update")
    assert local.state(first) == "delivered"


def test_a_late_answer_replaces_no_update(ana, bo):
    request = ana.ask("bo", "x")
    bo.reply("begun", request.id, "update")
    ana.cancel(request.id)
    bo.reply("done", request.id)
    assert unread(ana) == ["begun", "done"]
