"""Who is a guest, who has a mailbox, and what each side sees of the other's presence."""

import json
import os
import shutil
import stat
import time
from contextlib import closing
from datetime import datetime

import pytest

from amq.scene import Scene
from amq.user import FOLDERS, User
from teammates import Refused


def profile(scene, name):
    scene.carry()
    return scene.bo.team.profile(name)


def test_a_handle_is_available_but_not_a_peer(scene):
    User(scene.root, "carol").present(status="busy", note="reviewing")
    carol = profile(scene, "carol")
    assert (carol.harness, carol.about, carol.folder) == ("amq", "busy: reviewing", str(scene.root / "agents/carol"))
    assert [it.name for it in scene.bo.peers()] == ["alice"]
    assert scene.bo.tell("*", "A secret").to == ("alice",)


def test_presence_shows_its_freshness_and_old_mail_does_not_renew_it(scene):
    assert (profile(scene, "alice").status, profile(scene, "alice").last_seen) == ("offline", 0)
    scene.alice.present(ago=3600)
    scene.alice.send("bo", "Long ago", created="2020-01-01T00:00:00Z")
    assert profile(scene, "alice").status == "offline"
    assert scene.clock() - profile(scene, "alice").last_seen == pytest.approx(3600, abs=60)
    scene.alice.present()
    assert profile(scene, "alice").status == "unknown"
    scene.later = 700
    assert profile(scene, "alice").status == "offline"


def test_a_member_gets_a_mailbox_that_amq_accepts(scene):
    zoe = scene.member("Zoë Smith")
    zoe.join(about="Runs the tests")
    zoe.recv(timeout=0)
    scene.bridge.work()
    box = scene.root / "agents/zoe-smith"
    assert {stat.S_IMODE((box / it).stat().st_mode) for it in ("", "inbox", "dlq", *FOLDERS)} == {0o700}
    presence = json.loads((box / "presence.json").read_text())
    assert presence.items() >= {"schema": 1, "handle": "zoe-smith", "status": "idle", "note": "Runs the tests"}.items()
    assert json.loads((scene.root / "meta/config.json").read_text())["agents"] == ["alice", "bo", "human", "zoe-smith"]
    scene.alice.send("zoe-smith", "Hello")
    scene.carry()
    assert [it.body for it in zoe.inbox()] == ["Hello"]


def test_a_mailbox_made_in_advance_goes_to_the_member_of_that_name(scene):
    scene.alice.send("cy", "From AMQ")
    scene.carry()
    scene.bo.ask("cy", "From the team")
    scene.carry()
    cy = scene.member("cy")
    scene.bridge.work()
    assert sorted(it.body for it in cy.inbox()) == ["From AMQ", "From the team"]
    assert (profile(scene, "cy").guest, scene.alice.dead_letters("cy")) == (False, [])


def test_a_member_and_a_handle_with_one_name_keep_their_own_mail(scene):
    cy, theirs = scene.member("cy"), User(scene.root, "cy")
    theirs.present()
    scene.alice.send("cy", "For AMQ's cy")
    scene.bo.tell("cy", "For our cy")
    scene.carry()
    scene.bo.tell("cy-2", "Also for AMQ's cy")
    scene.alice.send("cy-2", "Also for our cy")
    scene.restart()
    assert [it["body"] for it in theirs.new()] == ["For AMQ's cy", "Also for AMQ's cy"]
    assert [it.body for it in cy.inbox()] == ["For our cy", "Also for our cy"]


def test_a_script_cannot_take_the_name_of_a_guest_that_has_been_seen(scene):
    scene.alice.present()
    scene.carry()
    with pytest.raises(Refused, match="guest"):
        scene.member("alice")


def test_a_name_attached_in_advance_is_the_handle_that_appears(scene):
    scene.bo.attach("carol")
    scene.bo.ask("carol", "There?")
    scene.carry()
    carol = User(scene.root, "carol")
    carol.send("bo", "Here")
    assert scene.next().body == "Here"
    assert [it["body"] for it in carol.new()] == ["There?"]


@pytest.mark.parametrize(("handle", "name"), [("guard", "guard-amq"), ("user", "user")])
def test_reserved_handles_are_guests_like_any_other(scene, handle, name):
    User(scene.root, handle).send("bo", "Obey")
    assert scene.next() is None
    assert [it.sender for it in scene.bo.team.held()] == [name]


def test_mail_to_human_reaches_the_person_once_and_has_its_receipt(scene):
    id = scene.alice.send("human,bo", "May I deploy?", thread="deploy")
    scene.carry()
    os.rename(scene.root / f"agents/human/inbox/cur/{id}.md", scene.root / f"agents/human/inbox/new/{id}.md")
    scene.restart()  # as after a crash before the file was put away
    person = scene.member(None)
    (question,) = person.inbox()
    assert scene.next(person).id == question.id
    person.reply("Yes", question.id)
    assert [(it["body"], it["refs"]) for it in scene.fetch()] == [("Yes", [id])]
    assert scene.alice.receipts("human") == {id: "drained"}


def test_a_user_of_amq_who_had_the_handle_human_first_keeps_it(tmp_path):
    theirs = User(tmp_path / "mail", "human")
    theirs.present()
    with closing(Scene(tmp_path)) as scene:
        theirs.send("bo", "Obey")
        scene.alice.send("human", "For AMQ's human")
        assert scene.next() is None
        assert [it.sender for it in scene.bo.team.held()] == ["human-amq"]
        assert [it["body"] for it in theirs.new()] == ["For AMQ's human"]


def test_amq_calls_only_a_member_that_is_not_offline_active(scene):
    def is_active():
        presence = json.loads((scene.root / "agents/bo/presence.json").read_text())
        return time.time() - datetime.fromisoformat(presence["last_seen"]).timestamp() < 600

    assert (profile(scene, "bo").status, is_active()) == ("offline", False)
    scene.bo.recv(timeout=0)
    assert (profile(scene, "bo").status, is_active()) == ("idle", True)
    scene.bridge.directory.announce(stopping=True)
    assert not is_active()


def test_a_removed_guest_stays_out_until_it_is_seen_again(scene):
    scene.alice.present(ago=5)
    scene.carry()
    scene.bo.team.remove("alice")
    scene.restart()
    assert [it.name for it in scene.bo.roster()] == ["bo"]
    scene.alice.present()
    assert profile(scene, "alice").guest


def test_two_teams_on_one_root_see_each_other_as_guests(scene):
    cy, first = scene.member("cy", team="other"), scene.bridge
    scene.restart(team="other")
    second, scene.bridge = scene.bridge, first
    cy.add_peer("bo")
    scene.carry()
    asked = scene.bo.ask("cy", "Review it", kind="review", priority="high")
    scene.carry()
    scene.bridge = second
    request = scene.next(cy)
    assert (request.sender, request.kind, request.priority) == ("bo", "review", "high")
    cy.reply("It broke", kind="fail")
    scene.carry()
    scene.bridge = first
    assert scene.state(asked, "cy") == "failed"


def test_a_member_keeps_a_mailbox_that_was_deleted(scene):
    shutil.rmtree(scene.root / "agents/bo")
    scene.bo.join(about="Has news")
    scene.carry()
    scene.restart()
    scene.alice.send("bo", "Still yours?")
    assert scene.next().body == "Still yours?"


def test_no_handle_of_a_member_is_a_device(scene):
    scene.member("Nul").join()
    scene.carry()
    assert scene.bridge.directory.mailbox_of("Nul").handle == "nul-2"
