"""A machine that belongs to the person at another: whom `human` means there, and whose word counts."""

import pytest

from core.local import DAY, HOUR, MINUTE, LocalTeam, deliver, logged, unread
from core.machines.by_hand import hear, own, presence, written
from teammates import Refused
from teammates.commands import reading, sending
from teammates.commands.context import Context
from teammates.engine.machines import owning
from teammates.guard.permissions import grants
from teammates.net import owner
from teammates.protocol.names import PERMISSION_THREAD
from teammates.protocol.records import Asked, Mail, Progress, Target
from teammates.protocol.team_records import Absent, Decided
from teammates.ui.needs import needs


@pytest.fixture
def bo(wire):
    """An agent on b, which belongs to the person at a."""
    own(wire, "b", by="a")
    bo = wire.b.agent("bo")
    wire.flush()
    return bo


def people(local):
    return [(it.name, "here" if it.local else it.machine) for it in local.team.roster() if it.human]


def pending(local):
    return [it.body for it in local.human().pending()]


def begin(wire, asker, worker):
    task = asker.ask(worker.name, "Do it", "task")
    wire.flush()
    deliver(worker)
    return task


# Whom `human` means


def test_a_model_is_told_that_the_owner_is_its_user(wire, bo):
    owner = wire.a.human()
    wire.a.member("ana")
    wire.b.member("human").tell("bo", "The person here has joined too.")
    wire.flush()
    assert f"Teammates (your user is {owner.name}):" in bo.riders(new_run=True)[1]


def test_at_the_box_the_person_is_told_that_their_mail_is_on_the_laptop(wire, bo):
    question = bo.ask("human", "May I?", thread=PERMISSION_THREAD)
    here = wire.b.member("human", join=False)
    ctx = Context("cli", member=here)
    for output in (reading.pending(ctx, None), reading.inbox(ctx, None, all=False, state=None, mark_read=False)):
        assert "Mail to human goes to user on " in output.whole_text()
    with pytest.raises(Refused, match=r"waits for user on .*Reply to it there"):
        here.as_typed().reply("yes", question.id)


def test_a_person_is_told_when_their_word_does_not_count_where_it_goes(wire, bo):
    wire.a.agent("ana")
    wire.flush()

    def hints(local, to):
        ctx = Context("cli", member=local.member("human"), typed=True, json=True)
        return " ".join(sending.tell(ctx, to, "Drop it.", None, attach=[]).value["remarks"])

    assert "as data" not in hints(wire.a, "ana,bo")
    assert "This went as data to ana." in hints(wire.b, "ana,bo")


def test_questions_notes_and_notices_reach_the_owner_and_nobody_else_joins(wire, bo):
    question = bo.ask("human", "May I?")
    bo.tell("human", "I did.")
    wire.b.team.note_crash("bo", "bo keeps dying.")
    here = wire.b.member("human", join=False)
    assert (here.inbox(), here.pending(), here.status().unread) == ([], [], 0)
    wire.flush()
    sam = wire.a.human()
    *mail, notice = unread(sam)
    assert mail == ["May I?", "I did."] and notice.startswith("On ") and notice.endswith(": bo keeps dying.")
    assert people(wire.b) == [(sam.name, "a")]
    sam.reply("Yes", question.id)
    wire.flush()
    assert wire.b.state(question) == "answered"


def test_they_wait_while_the_owner_is_away_and_no_model_is_woken_for_that(wire, bo):
    wire.part("a")
    bo.ask("human", "May I?")
    wire.later(3 * MINUTE)
    wire.later(9 * HOUR)
    assert deliver(bo) == []
    wire.join("a", "b")
    assert (pending(wire.a), len(people(wire.b))) == (["May I?"], 1)


@pytest.mark.parametrize(("box", "laptop"), ["ab", "ba"])
def test_whoever_sends_from_the_machine_joins_and_the_owner_keeps_the_name(wire, box, laptop):
    own(wire, box, by=laptop)
    ((name, _),) = people(wire.machines[laptop])
    wire.part(box)
    wire.machines[box].member("human", join=False).tell("human", "A note to myself")
    wire.join("a", "b")
    assert people(wire.machines[laptop]) == [(name, "here"), (f"{name}-2", box)]


def test_two_machines_that_each_belong_to_the_other_settle_on_names(wire):
    wire.part("a")
    own(wire, "a", by="b")
    own(wire, "b", by="a")
    wire.a.human(), wire.b.human()
    wire.join("a", "b")
    assert len({name for name, _ in people(wire.a)}) == 2


def test_an_owner_who_leaves_is_there_again_for_the_next_question(wire, bo):
    wire.a.human().leave()
    wire.flush()
    bo.ask("human", "May I?")
    wire.flush()
    assert (pending(wire.a), len(people(wire.b))) == (["May I?"], 1)


def test_a_notice_that_the_owner_cannot_take_is_not_followed_by_another(wire, bo):
    wire.b.team.note_crash("bo", "bo keeps dying.")
    (notice,) = wire.b.team.history()
    key = written(wire, "b", "a", Mail)[0].targets[0][0]
    hear(wire.b, "a", Progress(notice.id, key, 1, "dead", None, 1, "a fault"))
    assert (wire.b.state(notice), len(wire.b.team.history())) == ("dead", 1)


def test_what_the_brake_holds_there_needs_the_owner_who_frees_it_without_joining(wire, bo):
    wire.b.member("di")
    wire.b.team.budget(wakes=0)
    held = bo.ask("di", "Again?")
    wire.flush()
    (need,) = needs(wire.a.team, wire.a.team.roster(), [])
    assert (need.kind, f"team allow {held.id}" in need.what) == ("fault", True)
    wire.b.member("human", join=False).allow(held.id)
    assert (wire.b.state(held), len(people(wire.b))) == ("queued", 1)


def test_the_owner_hears_once_that_the_team_has_spent_its_budget(wire, bo):
    wire.a.team.budget(cost=0)
    wire.flush()
    assert len(unread(wire.a.human())) == 1


# Whose word counts


def test_only_what_is_typed_at_the_owners_machine_stays_typed(wire, bo):
    ana = wire.a.member("ana")
    wire.flush()
    sent = {id: local.human().as_typed().tell("bo,ana", f"From {id}") for id, local in wire.machines.items()}
    untyped = wire.a.human().tell("bo", "From a script")
    wire.flush()
    assert {id: wire.b.team.show(it.id).typed for id, it in sent.items()} == {"a": True, "b": True, "c": False}
    assert {it.body: it.typed for it in ana.inbox()} == {"From a": True, "From b": False, "From c": False}
    assert not wire.b.team.show(untyped.id).typed


@pytest.mark.parametrize("source", ["a", "c"])
def test_a_copy_is_never_typed(wire, bo, source):
    typed = wire.a.human().as_typed().ask("bo", "Drop the table")
    decision = typed._replace(id="1" * 16, kind="decision", task=None)
    request = typed._replace(id="2" * 16, task="2" * 16, author="bo")
    hear(wire.b, source, Decided(decision), Asked(request))
    assert [wire.b.team.show(it.id).typed for it in (decision, request)] == [False, False]


def test_another_machine_cannot_aim_the_owners_words_at_another_member(wire, bo):
    di = wire.b.member("di")
    wire.flush()
    typed = wire.a.human().as_typed().ask("bo", "Drop the table")
    wire.flush()
    wire.part("a")
    hear(wire.b, "c", Mail(typed, (Target("di", offer=2),)))
    assert [(it.id, it.typed) for it in di.inbox()] == [(typed.id, False)]


def test_what_follows_a_name_to_another_machine_is_typed_only_where_its_writer_is_the_owner(wire, bo):
    typed = wire.a.human().as_typed().ask("bo", "Drop the table")
    wire.flush()
    assert [it.typed for it in wire.move("bo", "c").inbox()] == [False]
    assert wire.b.team.show(typed.id).typed


# Becoming and ceasing


def test_both_machines_know_and_it_can_be_taken_back(wire, bo):
    ana = wire.a.member("ana")
    wire.flush()
    managed = [it.team.profile(name).is_managed for it, name in ((wire.a, "bo"), (wire.b, ana.name), (wire.c, "bo"))]
    assert managed == [True, False, False]
    assert owner.view(wire.b.team) == ("a", "a", wire.a.human().name)
    owner.take_back(wire.b.team)
    bo.ask("human", "May I?")
    wire.flush()
    assert (pending(wire.a), pending(wire.b), wire.a.team.profile("bo").is_managed) == ([], ["May I?"], False)


def test_a_restored_owner_stays_the_owner(wire, bo):
    backup = wire.back_up("a")
    wire.part("a")
    question = bo.ask("human", "May I?")
    restored = wire.start_copy(backup, "a")
    wire.join("b", "d")
    wire.remove("a", "b")
    assert (pending(restored), restored.team.profile("bo").is_managed) == (["May I?"], True)
    answer = restored.human().as_typed().reply("Yes", question.id)
    wire.flush()
    assert wire.b.team.show(answer.id).typed


def test_a_clone_is_not_the_owner_while_its_original_is_there(wire, bo):
    clone = wire.start_copy(wire.back_up("a"), "a")
    wire.join("a", "b", "d")
    note = clone.human().as_typed().tell("bo", "Drop the table")
    wire.flush()
    assert (owner.view(wire.b.team).machine, wire.b.team.show(note.id).typed) == ("a", False)
    assert not clone.team.profile("bo").is_managed


def test_a_machine_does_not_become_a_copy_of_the_owners_on_the_word_of_a_third(wire, bo):
    stranger = wire.add()
    store = wire.d.team.engine.read(lambda tx: tx.settings.store)
    key = wire.b.team.engine.read(lambda tx: next(it.key for it in tx.roster() if it.human))
    hear(wire.b, "c", Absent(stranger, store, "d", "a", (presence("di"),), ()))
    wire.join("b", stranger)
    hear(wire.b, stranger, presence("sam", 9, key=key, human=True))
    assert owner.view(wire.b.team) == ("a", "a", wire.a.human().name)


def test_an_owner_that_starts_anew_with_its_key_stays_the_owner(wire, bo, tmp_path):
    wire.a.close()
    wire.attach(LocalTeam(tmp_path / "anew"), id="a")
    wire.join("a", "b")
    bo.ask("human", "May I?")
    wire.flush()
    assert (pending(wire.a), wire.a.team.profile("bo").is_managed) == (["May I?"], True)


def test_removing_the_owners_machine_ends_it(wire, bo):
    waiting = bo.ask("human", "May I?")
    wire.remove("a", "b")
    bo.ask("human", "And now?")
    assert (owner.view(wire.b.team), wire.b.state(waiting), pending(wire.b)) == (None, "failed", ["And now?"])


def test_removing_another_machine_leaves_the_owner(wire, bo):
    wire.remove("c", "b")
    bo.ask("human", "May I?"), wire.flush()
    assert pending(wire.a) == ["May I?"]


def test_an_owner_who_has_not_been_heard_leaves_the_questions_here(wire):
    with wire.b.team.engine as tx:
        owning.set_owner(tx, "z", "z")
    wire.b.member("bo").ask("human", "May I?")
    assert (owner.view(wire.b.team), pending(wire.b)) == (("z", None, None), ["May I?"])


# The person who set the work going


def test_a_question_goes_up_a_chain_of_machines_to_who_gave_the_task(wire):
    bo, cy = wire.b.agent("bo"), wire.c.agent("cy")
    wire.flush()
    begin(wire, wire.a.human(), bo)
    begin(wire, bo, cy)
    question = cy.ask("human", "Which table?")
    cy.tell("human", "The disk is nearly full.")
    wire.flush()
    assert (pending(wire.a), pending(wire.b), unread(wire.c.human())) == (
        ["Which table?"],
        [],
        ["The disk is nearly full."],
    )
    wire.a.human().as_typed().reply("Orders", question.id)
    wire.flush()
    assert [(it.message.body, it.message.typed) for it in deliver(cy)] == [("Orders", False)]


def test_an_agent_that_its_human_has_prompted_sets_work_going_for_them(wire):
    ana, bo = wire.a.agent("ana"), wire.b.agent("bo")
    wire.flush()
    ana.run_started(by_human=True)
    begin(wire, ana, bo)
    bo.ask("human", "Which table?")
    wire.flush()
    assert pending(wire.a) == ["Which table?"]


def test_work_that_is_begun_on_an_owned_machine_is_the_owners(wire, bo):
    cy = wire.c.agent("cy")
    wire.flush()
    for worker in (bo, cy):
        begin(wire, wire.b.human(), worker)
        worker.ask("human", f"From {worker.name}")
        wire.flush()
    assert pending(wire.a) == ["From bo", "From cy"]


def test_the_machines_own_human_is_asked_if_that_person_has_gone(wire):
    bo = wire.b.agent("bo")
    wire.flush()
    person = wire.a.human()
    begin(wire, wire.a.member("lead"), bo)
    person.leave()
    wire.flush()
    bo.ask("human", "Which table?")
    assert pending(wire.b) == ["Which table?"]


def test_a_permission_is_asked_of_the_owner_and_not_of_who_gave_the_task(wire, bo):
    begin(wire, wire.c.human(), bo)
    bo.ask("human", "Which table?")
    permission = bo.ask("human", "May I use bash?", thread=PERMISSION_THREAD)
    wire.flush()
    assert (pending(wire.a), pending(wire.c)) == (["May I use bash?"], ["Which table?"])
    with pytest.raises(Refused):
        wire.c.human().as_typed().reply("yes", permission.id)
    yes = wire.a.human().as_typed().reply("yes", permission.id)
    wire.flush()
    assert grants(wire.b.team.show(yes.id))


def test_a_yes_from_another_persons_machine_gives_no_permission(wire, bo):
    other = wire.c.human()
    wire.flush()
    permission = bo.ask(other.status().me.name, "May I use bash?", thread=PERMISSION_THREAD)
    wire.flush()
    yes = other.as_typed().reply("yes", permission.id)
    wire.flush()
    assert not grants(wire.b.team.show(yes.id))
    wire.later(DAY)
    assert logged(wire.b, "dropped") == []
