"""What one machine knows of another's members and their claims, and what it may do with their names."""

import pytest

from core.local import HOUR, Wire, logged, unread
from core.probes import refused
from teammates.api.guests import Guests
from teammates.engine.members import roster
from teammates.protocol.messages import new_id
from teammates.protocol.team_records import Claimed, Shared, presence_of

TAKEN = "bo is a member on b. Use another name, or `team join --takeover`."


@pytest.fixture
def pair(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        yield wire


def holders(local):
    return [claim.holder for claim in local.team.claims()]


def test_a_member_of_another_machine_is_seen_now_only_while_it_is_there(pair):
    bo = pair.b.agent("bo")
    pair.later(0), pair.later(HOUR)
    profile = pair.a.team.profile("bo")
    assert (profile.status, profile.local, profile.why, profile.last_seen) == ("idle", False, None, pair.a.now)
    bo.close()
    pair.later(HOUR)
    profile = pair.a.team.profile("bo")
    assert (profile.status, profile.last_seen) == ("offline", pair.a.now - HOUR)


def test_a_change_of_status_is_told_to_other_machines(pair):
    bo = pair.b.agent("bo")
    pair.flush()
    bo.run_started(by_human=True)
    pair.flush()
    assert pair.a.status("bo") == "working"


def test_a_reserved_name_shows_as_such_everywhere_and_is_held_once_its_member_joins(pair):
    pair.b.member("ana").attach("bo")
    pair.flush()
    assert pair.a.team.profile("bo").why == "reserved; has not joined yet"
    pair.b.member("bo")
    pair.flush()
    assert pair.a.team.profile("bo").why is None
    with refused(pair.a, "name_taken", TAKEN):
        pair.a.member("bo")


def test_a_member_of_another_machine_can_be_neither_spoken_for_nor_removed(pair):
    pair.b.member("bo")
    pair.flush()
    with refused(pair.a, "name_taken", TAKEN):
        pair.a.member("bo", join=False).tell("human", "x")
    with refused(pair.a, "not_here", "bo is a member on b. Do this there."):
        pair.a.team.remove("bo")


@pytest.mark.parametrize("status", ["idle", "unreachable"])
def test_an_agent_needs_a_takeover_for_a_name_that_may_be_running_elsewhere(pair, status):
    pair.b.agent("bo")
    pair.flush()
    if status == "unreachable":
        pair.part("b")
    with refused(pair.a, "name_taken", TAKEN):
        pair.a.agent("bo")
    pair.a.agent("bo", takeover=True)
    assert pair.a.team.profile("bo").local


def test_an_agent_takes_a_name_that_nobody_runs_elsewhere_and_its_mail(pair):
    pair.b.member("bo")
    pair.flush()
    pair.a.member("ana").tell("bo", "x")
    assert unread(pair.a.agent("bo")) == ["x"]


def test_a_persona_is_numbered_although_another_machine_has_it_in_a_folder_of_the_same_name(pair):
    pair.b.agent("bo", folder="/app")
    pair.flush()
    assert pair.a.team.name_for("bo", "/app") == "bo-2"


def test_other_machines_are_told_when_a_guest_was_seen_anew_and_only_then(pair):
    guests = Guests(pair.a.team, "amq")
    guests.admit("/mail/gus", pair.a.now)
    pair.later(5)
    guests.admit("/mail/gus", pair.a.now)
    pair.flush()
    assert pair.b.team.profile("gus").last_seen == pair.a.now
    guests.admit("/mail/gus", pair.a.now)
    assert pair.waiting("a", "b") == []


def test_a_bridge_cannot_lose_mail_that_is_with_another_machine(pair):
    pair.b.member("bo")
    pair.flush()
    request = pair.a.member("ana").ask("bo", "x")
    pair.flush()
    Guests(pair.a.team, "amq").lost("bo", request.id, "gone")
    assert pair.a.state(request) == "queued"


def test_shared_words_are_not_kept_for_a_machine_that_is_away(pair):
    bo = pair.b.agent("bo")
    bo.share(True), bo.run_ended(text="heard")
    pair.flush(), pair.part("a")
    bo.run_ended(text="missed")
    pair.join("a", "b")
    assert logged(pair.a, "shared") == ["heard"]


def test_a_machine_neither_shares_nor_claims_in_the_name_of_anothers_member(wire, bo):
    for source, target in ("ac", "ca"):
        wire.post(source, target, Shared("bo", "x"), Claimed(new_id(wire.a.now), "bo", "/a.py", "/", None, wire.a.now))
        assert (logged(wire.machines[target], "shared"), holders(wire.machines[target])) == ([], [])


def test_a_person_stays_with_their_machine_whichever_other_claims_them(wire):
    wire.c.human()
    wire.flush()
    wire.post("a", "b", wire.c.team.engine.read(lambda tx: presence_of(roster.human(tx)))._replace(epoch=9))
    assert wire.b.team.profile("user").machine == "c"


@pytest.mark.parametrize("with_origin", ["ana", "bo"])
def test_a_claim_on_another_machine_warns_if_either_repository_has_no_origin(pair, tmp_path, with_origin):
    ana, bo = pair.a.member("ana"), pair.b.member("bo")
    for member in (ana, bo):
        (tmp_path / member.name / ".git").mkdir(parents=True)
        member.folder = str(tmp_path / member.name)
    (tmp_path / with_origin / ".git/config").write_text('[remote "origin"]\nurl = https://example.com/app\n')
    bo.claim("a.py")
    pair.flush()
    warning = "Warning: bo claimed a.py 0s ago, on another machine. Your change to a.py may clash with theirs."
    assert ana.check_edit("a.py") == ("warn", warning)


def test_a_release_is_not_echoed_by_a_machine_that_hears_of_it(pair):
    bo = pair.b.member("bo")
    bo.claim("/a.py"), pair.flush(), bo.release()
    pair.carry("b", "a")
    assert (holders(pair.a), pair.waiting("a", "b")) == ([], [])


def test_removing_a_machine_drops_its_claims_only_where_it_is_removed(wire, bo):
    bo.claim("/a.py")
    wire.flush(), wire.remove("b", "a"), wire.flush()
    assert (holders(wire.a), holders(wire.c)) == ([], ["bo"])


def test_a_machine_that_goes_on_as_a_copy_releases_no_claim_of_another(pair):
    pair.b.member("bo").claim("/a.py")
    pair.flush(), pair.part("a")
    pair.join("b", pair.attach(pair.machines.pop("a"), family="a", id="c"))
    assert (holders(pair.b), holders(pair.c)) == (["bo"], ["bo"])
