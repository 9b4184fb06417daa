"""Sends and replies that carry a key."""

import contextlib

import pytest

from core.histories import inside
from core.local import HOUR, woken_with
from core.probes import effects, prune, refused
from rig.ids import short
from teammates import Member, Refused
from teammates.protocol.errors import Usage


@pytest.fixture
def file(tmp_path):
    (tmp_path / "plan").write_text("the plan")
    return tmp_path / "plan"


def test_a_repeat_gives_back_the_first_is_synced_and_wakes_nobody(local, ana, bo, cy):
    first = ana.ask("bo,cy", "x", id="k", deadline="1h")
    local.now += 5
    with effects(local) as seen:
        assert ana.ask("CY, bo", "x", id="k", deadline="1h") == first
    assert (seen.log, seen.rung, seen.synced) == ([], set(), True)
    assert cy.ask("bo", "other", id="k").id != first.id


@pytest.mark.parametrize(
    "field", ["to", "text", "kind", "subject", "thread", "priority", "parent", "supersedes", "after", "any", "attach"]
)
def test_a_key_that_is_used_for_a_different_message_is_refused(local, ana, cy, file, field):
    local.member("bo", labels=["qa"])
    other = ana.ask("cy", "other").id
    usual = {"to": "@qa", "text": "x", "kind": "task", "id": "k"}
    values = {"to": "cy", "kind": "review", "priority": "high", "any": True, "attach": [file]}
    values |= dict.fromkeys(("parent", "supersedes", "after"), other)
    first = ana.send(**usual)
    text = f"The id 'k' was used for a different message, {first.id}, so nothing was sent."
    with refused(local, "id_reused", f"{text} Give this one an id of its own."):
        ana.send(**usual | {field: values.get(field, "y")})


def test_a_refused_send_does_not_use_its_key_up(local, ana, bo):
    with refused(local, "unknown_name"):
        ana.ask("nobody", "x", id="k")
    assert ana.ask("bo", "y", id="k").body == "y"


def test_a_reply_is_safe_to_repeat_by_either_method_but_not_for_another_request(local, ana, bo):
    one, other = ana.ask("bo", "1"), ana.ask("bo", "2")
    first = bo.reply("yes", one.id, key="k")
    assert bo.reply("yes", one.id, key="k") == bo.send(None, "yes", "answer", re=one.id, id="k") == first
    with refused(local, "id_reused"):
        bo.reply("yes", other.id, key="k")


def test_a_repeated_reply_with_no_id_does_not_close_the_next_request(local, ana, bo):
    ana.ask("bo", "1")
    first = bo.send("ana", "yes", "answer", id="k")
    second = ana.ask("bo", "2")
    assert (bo.send("ana", "yes", "answer", id="k").id, local.state(second)) == (first.id, "queued")


def test_a_repeats_files_may_be_gone_but_may_not_differ(local, ana, bo, file):
    question = ana.ask("bo", "1")

    def reply():
        return bo.reply("yes", question.id, attach=[file], key="k")

    first = reply()
    assert reply() == first
    file.write_text("the plot")
    with refused(local, "id_reused"):
        reply()
    file.unlink()
    assert (reply(), inside.folders(local.team)) == (first, [first.id])


def test_a_key_outlasts_a_prune(local, ana, bo, file):
    question = ana.ask("bo", "1", id="q", subject="s", thread="t")
    answer = bo.reply("yes", question.id, attach=[file], key="a")
    ana.wait(question.id, 0)
    local.now += HOUR
    newest = ana.tell("bo", "newest")
    assert prune(local).messages == 2
    again = ana.ask("bo", "1", id="q", subject="s", thread="t")
    assert (again[:10], again.receipts) == (question[:10], {})
    again = bo.reply("yes", question.id, attach=[file], key="a")
    assert (again.id, again.re, again.created_at) == (answer.id, question.id, answer.created_at)
    with refused(local, "id_reused"):
        ana.ask("bo", "2", id="q")
    assert ([it.id for it in local.team.history()], inside.folders(local.team)) == ([newest.id], [])


def test_the_command_says_that_a_reply_was_a_repeat(sandbox):
    with Member("bo", "t", home=sandbox.team_home) as bo:
        words = ["reply", bo.ask("bo", "x").id, "yes", "--id", "k", "--as", "bo"]
    first = sandbox.team(*words)
    again = sandbox.run(["team", *words])
    assert again.returncode == 0 and short(first["id"]) in again.stdout and "nothing new was sent" in again.stdout
    assert sandbox.team(*words, "--kind", "fail", status=3)["error"]["code"] == "id_reused"


def test_sending_a_replys_kind_honours_its_options(ana, bo):
    question = ana.ask("bo", "x")
    update = bo.send("ana", "look", "update", priority="urgent", subject="s")
    assert (update.re, update.priority, update.subject) == (question.id, "urgent", "s")
    assert ana.recv(0).message.id == update.id


@pytest.mark.parametrize(
    "option", ["thread", "parent", "supersedes", "any", "if_online", "deadline", "after", "no_such_option"]
)
def test_sending_a_replys_kind_refuses_the_options_that_do_not_fit(local, ana, bo, option):
    question = ana.ask("bo", "x")
    with pytest.raises(TypeError if option == "no_such_option" else Usage):
        bo.send("ana", "yes", "answer", **{option: "1h" if option == "deadline" else question.id})
    assert local.state(question) == "queued"


@pytest.mark.parametrize("link", ["re", "parent", "supersedes", "after"])
def test_a_repeat_is_known_by_the_short_id_of_a_request_that_has_been_pruned(local, ana, bo, link):
    request = ana.ask("bo", "x")

    def send():
        if link == "re":
            return bo.reply("y", short(request.id), key="once")
        return ana.ask("bo", "y", id="once", **{link: short(request.id)})

    first = send()
    for open_request in (request, first):
        with contextlib.suppress(Refused):
            ana.cancel(open_request.id)
    woken_with(ana), woken_with(bo)
    local.now += 100
    ana.mark_seen([ana.tell("ana", "the newest message stays").id])
    list(local.team.prune(local.now - 50, really=True))
    assert local.team.whole_id(short(request.id)) != request.id
    assert send().id == first.id


def test_waiting_for_a_repeat_of_a_pruned_request_says_what_became_of_it(local, ana, bo):
    first = ana.ask("bo", "x", id="once")
    ana.wait(bo.reply("y", first.id).re, 0)
    local.now += 100
    ana.mark_seen([ana.tell("ana", "the newest message stays").id])
    list(local.team.prune(local.now - 50, really=True))
    with pytest.raises(Refused) as refusal:
        ana.wait(ana.ask("bo", "x", id="once").id, 0)
    assert refusal.value.code == "pruned"


def test_a_keyed_reply_with_a_file_closes_a_request_that_was_retried(local, ana, bo, tmp_path):
    (tmp_path / "result").write_text("42")
    task = ana.ask("bo", "x", "task")
    local.now += 2 * 86_400
    assert bo.reply("done", task.id, attach=["result"], key="mine").late
    ana.retry(task.id)
    assert not bo.reply("done", task.id, attach=["result"], key="mine").late
    assert local.state(task) == "answered"


def test_a_refusal_that_is_caught_inside_a_transaction_still_undoes_all_of_it(local):
    ana = Member("ana", local.team)
    with pytest.raises(Refused, match="no 'bo'"), local.team.transaction():
        ana.tell("ana", "before the refusal")
        with contextlib.suppress(Refused):
            ana.ask("bo", "x", id="once")
    local.member("bo")
    assert local.team.history() == []
    assert ana.ask("bo", "x", id="once").receipts["bo"].state == "queued"
