"""Small things that a person meets every day in the shell."""

import json

import pytest

from rig.ids import short
from teammates import Member, cli
from teammates.commands import persona


@pytest.fixture
def team(clean_environment, capsys):
    """Run a command in this process, and give what it printed."""
    Member("bo", "t").close()

    def run(*words, status=0):
        ended_with = cli.run(list(words))
        printed = "".join(capsys.readouterr())
        assert ended_with == status, printed
        return json.loads(printed) if "--json" in words else printed

    return run


def ask(team, *words):
    return team("ask", "bo", "Do it", "--kind", "task", *words, "--json")["id"]


def test_the_end_of_an_id_stands_for_the_whole(team):
    first = ask(team)
    assert team("show", first[-6:], "--json")["id"] == first
    assert team("show", ask(team, "--after", first[-7:]), "--json")["after"] == [first]
    assert team("reply", first[-6:], "Done", "--as", "bo", "--json")["re"] == first
    assert "too short for an id" in team("show", first[-5:], status=3)


def test_a_part_of_an_id_is_not_sent_as_the_text_of_a_reply(team):
    id = ask(team)
    assert "has no text" in team("reply", id[-6:], "--as", "bo", status=2)
    assert team("reply", "fedcba98", "--as", "bo", "--json")["body"] == "fedcba98"


def test_a_request_is_shown_with_how_it_ended(team):
    id = ask(team)
    answer = team("reply", id, "Done.\nBut \x1b[31mnot on Windows.", "--as", "bo", "--json")
    shown = team("show", id)
    assert f"answer from bo · {short(answer['id'])}\n\n  Done.\n  But " in shown
    assert "not on Windows." in shown
    assert "\x1b" not in shown


def test_a_plain_reply_to_ones_own_task_says_how_to_steer_it(team):
    id = ask(team)
    assert "To steer its worker, reply with the kind update." in team("reply", id, "Use tabs", status=3)
    team("reply", id, "Done", "--as", "bo")
    assert "It needs no reply from you." in team("reply", id, "Use tabs", status=3)


def test_the_roster_gives_a_person_no_status(team):
    ask(team)
    (person,) = [line for line in team("roster").splitlines() if "human" in line]
    assert "unknown" not in person


def test_a_persona_that_was_never_filled_in_describes_nothing(team, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "team run HARNESS" in team("persona", "cy")
    assert persona.in_folder(str(tmp_path)) == persona.Persona(name="cy", labels=[])
