"""Which root is bridged, and what `amq` finds in it and around it."""

import json
from contextlib import closing

import pytest

from amq.scene import Scene
from amq.user import FOLDERS, User, coop_init, init, listed
from teammates import Refused
from teammates.bridges.amq import roots


@pytest.fixture
def home(tmp_path, monkeypatch):
    for variable in ("PI_AMQ_ROOT", "AM_ROOT", "AMQ_GLOBAL_ROOT"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "project/src").mkdir(parents=True)
    return tmp_path


def chosen(home, team="none", last=None):
    return str(roots.choose(None, home / "project/src", team, last).root.relative_to(home))


def name_root(folder, root):
    (folder / ".amqrc").write_text(json.dumps({"root": root}))
    (folder / ".amqrc").chmod(0o644)


def has_mailbox(root, handle):
    return all((root / "agents" / handle / folder).is_dir() for folder in FOLDERS)


def test_with_no_root_named_it_is_the_one_that_amq_finds(home, monkeypatch):
    (home / ".agent-mail").mkdir()
    assert chosen(home) == ".amq-bridge/mail"
    (home / "project/.agent-mail").mkdir()
    assert chosen(home) == "project/.agent-mail"
    name_root(home, "at-home")
    assert chosen(home) == "at-home"
    (home / "project/.git").mkdir()
    assert chosen(home) == "project/.agent-mail"
    monkeypatch.setenv("AMQ_GLOBAL_ROOT", str(home / "global"))
    assert chosen(home) == "global"
    name_root(home / "project", "queue")
    assert chosen(home) == "project/queue"
    init(home / "project/relative")
    monkeypatch.setenv("AM_ROOT", "relative")
    assert chosen(home) == "project/relative"
    monkeypatch.delenv("AM_ROOT")
    monkeypatch.delenv("AMQ_GLOBAL_ROOT")
    (home / "project/src/.git").touch()
    assert chosen(home) == ".amq-bridge/mail"


@pytest.mark.parametrize(("text", "mode", "cause"), [("{", 0o644, "not valid JSON"), ("{}", 0o666, "nobody else")])
def test_settings_that_amq_refuses_are_refused_unless_a_root_is_given(home, text, mode, cause):
    (home / "project/.amqrc").write_text(text)
    (home / "project/.amqrc").chmod(mode)
    with pytest.raises(Refused, match=cause):
        chosen(home)
    assert roots.choose("mail", home / "project", "none", None).root == home / "project/mail"


def test_a_team_whose_guests_use_the_default_root_stays_there_until_it_is_moved(home):
    base = coop_init(home / "project")
    with closing(Scene(home, ".amq-bridge/mail")) as scene:
        team = scene.bo.team.root
        assert chosen(home, team, last=scene.root) == "project/.agent-mail"
        scene.alice.present()
        assert chosen(home, team, last=scene.root) == chosen(home, team) == ".amq-bridge/mail"
        assert chosen(home, team, last=base) == chosen(home, "another team") == "project/.agent-mail"


def test_the_members_of_a_session_are_listed_in_its_base_and_have_mailboxes_there(tmp_path):
    base = coop_init(tmp_path)
    with closing(Scene(tmp_path, ".agent-mail/collab")) as scene:
        scene.alice.present()
        scene.carry()
        assert listed(base) == ["claude", "codex", "user", "human", "bo"]  # alice is for AMQ's user to add
        assert has_mailbox(base, "bo")
        assert not (scene.root / "meta/config.json").exists()


def test_a_session_that_amq_may_take_for_a_plain_root_is_listed_in_both(tmp_path):
    init(tmp_path / "queue", "alice")
    with closing(Scene(tmp_path, "queue/one")) as scene:
        assert "bo" in listed(tmp_path / "queue")
        assert "bo" in listed(scene.root)


def test_a_root_that_we_made_has_amqs_human_and_lists_a_guest_once_it_is_seen(scene):
    assert has_mailbox(scene.root, "user")
    scene.alice.send("carlo", "A slip of the finger")
    User(scene.root, "carol").present()
    scene.carry()
    assert listed(scene.root) == ["alice", "bo", "human", "carol"]
    assert "user" not in [it.name for it in scene.bo.roster() if it.guest]


def test_a_team_stays_on_its_last_root_unless_that_is_unused_and_amq_finds_another(home):
    """After a reboot, `team amq start` is run from any folder, and without the `--root` that chose a session."""
    base = coop_init(home / "elsewhere")
    with closing(Scene(home, "elsewhere/.agent-mail/collab")) as scene:
        team = scene.bo.team.root
        assert chosen(home, team, last=scene.root) == "elsewhere/.agent-mail/collab"
        assert chosen(home, team, last=home / "deleted") == ".amq-bridge/mail"
        assert roots.choose(None, base.parent, team, scene.root).root == base
        scene.alice.present()
        assert roots.choose(None, base.parent, team, scene.root).root == scene.root


def test_a_member_called_agents_makes_no_session(scene):
    scene.member("agents").join()
    scene.carry()
    assert roots.relatives_of(scene.root) == []


def test_a_request_that_was_canceled_while_another_root_was_bridged_is_taken_back(scene):
    request = scene.bo.ask("alice", "Drop the table?")
    scene.carry()
    scene.bo.cancel(request.id)
    scene.restart(cursor=scene.bo.team.last_event())
    assert scene.alice.new() == []
