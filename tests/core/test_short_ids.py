"""An id is shown by its end, and is accepted so everywhere."""

import json

import pytest

from core.local import deliver
from rig.ids import short
from teammates import Member, Refused, cli
from teammates.api import drafting
from teammates.commands import tools
from teammates.commands.context import Context
from teammates.protocol.changes import Change
from teammates.protocol.messages import new_id
from teammates.text import code, people, tones, views


@pytest.fixture
def ids(monkeypatch):
    """Choose the ids of the next messages."""
    chosen = []
    monkeypatch.setattr(drafting, "new_id", lambda now: chosen.pop(0) if chosen else new_id(now))
    return chosen.extend


def test_the_python_api_takes_what_a_frame_shows(ana, bo):
    task = ana.ask("bo", "Build it", "task")
    id = short(task.id)
    text = bo.recv(0).text
    assert text.startswith(f"[team task id={id} ")
    assert task.id not in text
    assert (bo.show(id).id, bo.read(id).id, bo.team.thread(id)[0].id, bo.may_read(id)) == (*[task.id] * 3, True)
    part = bo.ask("ana", "Which colour?", parent=id)
    again = bo.ask("ana", "Which shade?", supersedes=short(part.id))
    later = ana.ask("bo", "Test it", "task", after=[id, task.id])
    assert (part.parent, again.supersedes, later.after) == (task.id, part.id, (task.id,))
    assert ana.resolve(short(again.id), "any").id == again.id
    assert ana.cancel(short(later.id)).id == later.id
    answer = bo.reply("Built", id)
    assert ana.wait(id, 0, mark_seen=False).id == answer.id
    ana.mark_seen([short(answer.id)])
    assert ana.show(answer.id).receipts["ana"].state == "seen"


def test_ids_that_clash_are_shown_longer_and_their_common_end_is_refused(ana, bo, ids):
    ids(["0000000011abc123", "0000000021abc123", "0000000003abc123"])
    first, second, third = (ana.ask("bo", "Well?") for _ in range(3))
    assert ana.team.shortened(f"{first.id}, {second.id}, {third.id}.") == "11abc123, 21abc123, 3abc123."
    with pytest.raises(Refused) as refusal:
        bo.reply("Yes", "1abc123")
    assert sorted(refusal.value.choices) == [first.id, second.id]
    assert bo.reply("Yes", "21abc123").re == second.id


def test_a_short_id_never_reads_as_a_number_or_a_word(ana, bo, ids):
    for end in (short(new_id(0)) for _ in range(2000)):
        assert not end.isalpha()
        with pytest.raises(ValueError, match="could not convert"):
            float(end)
    ids(["00000000a012e345", "0000000005decade"])  # as an earlier version may have made them
    assert [ana.team.shortened(ana.tell("bo", "Hello").id) for _ in range(2)] == ["a012e345", "5decade"]


def test_only_our_own_words_are_shortened(clean_environment, capsys):
    def team(*words):
        cli.run(list(words))
        return "".join(capsys.readouterr())

    with Member("ana", "t") as ana, Member("bo", "t"):
        first = ana.tell("human", "Hello").id
        body = f"Write {first} to a file"
        id = ana.ask("bo", body).id
        in_paths = f"files/{id}/0 task-{id} {id}.log 0123456789abcdef"
        assert ana.team.shortened(in_paths) == in_paths
    for text in (team("show", id), team("recv", "--as", "bo")):
        assert (short(id) in text, id in text, body in text) == (True, False, True)
    assert team("retry", id).startswith(f"team: {short(id)} is not")
    assert json.loads(team("retry", short(id), "--json"))["error"]["message"].startswith(f"{id} is not")
    assert json.loads(team("show", short(id), "--json"))["id"] == id


def test_what_the_guard_quotes_is_not_shortened(ana, bo):
    other = ana.tell("bo", "Hello").id
    resolved, canceled = ana.ask("bo", "Well?").id, ana.ask("bo", "And?").id
    bo.resolve(resolved, f"See {other}")
    told = ana.recv(0).text
    assert f'The question {short(resolved)} from ana to bo ended as resolved: bo said "See {other}".' in told
    assert bo.recv(0).message.id == canceled
    ana.cancel(canceled, f"See {other}")
    told = bo.recv(0, notes=True).text
    assert (f"The question {short(canceled)} " in told, f"See {other}" in told) == (True, True)
    assert f"See {other}" in ana.team.shortened(people.evidence(ana.show(canceled)))
    returned = Change("main", "0" * 40, problem=f"The check failed:\nno file for {other}", returns=1)
    for text in (tones.lines(*code.on_task(None, None, returned)), people.fields(*views.change_details(returned))):
        assert f"no file for {other}" in ana.team.shortened(text)


def test_no_part_of_what_a_member_wrote_is_shortened(local, capsys):
    ana, bo = local.member("ana"), local.agent("bo")
    first = ana.ask("bo", "Well?")
    deliver(bo)
    bo.reply(f"See {first.id}", first.id)
    bo.run_ended()
    ana.tell("bo", f"A long note on {first.id} {'x' * 2000}")
    ana.tell("bo", f"A rule on {first.id}", "decision")
    task = ana.ask("bo", f"A body on {first.id}", "task", subject=f"A subject on {first.id}", after=first.id)
    read = [delivery.text for delivery in deliver(bo)]
    bo.run_ended()
    read += [delivery.text for delivery in deliver(bo)]
    ana.reply(f"An update on {first.id}", task.id, "update")
    read += [delivery.text for delivery in deliver(bo)]
    bo.compacted()
    read.append(bo.riders(new_run=False)[1])
    for tool, arguments in (("inbox", {"all": True}), ("info", {}), ("search", {"query": "on"})):
        read.append(tools.call(Context("tool", home=local.home, member=bo), f"team_{tool}", arguments).text)
    for words in (["history"], ["tasks"], ["show", task.id], ["inbox", "--all", "--as", "bo"]):
        assert cli.run(words) == 0
        read.append(capsys.readouterr().out)
    text = "\n".join(read)
    assert f" on {short(first.id)}" not in text
    assert all(f"{part} on {first.id}" in text for part in ("note", "rule", "body", "subject", "update"))
    assert (f"Result of {short(first.id)}, from bo" in text, f"Result of {first.id}" in text) == (True, False)
    assert task.id not in text
