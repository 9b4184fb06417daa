"""`/team` treats each command as its row says. These tests drive Pi's Python half, with no Pi."""

import json
import subprocess
import sys

import pytest

from teammates import Member, Team
from teammates.commands.table import commands


@pytest.fixture
def typed(pi):
    return lambda line, **chosen: pi.command(line, chosen)


@pytest.fixture
def ana():
    with Member("ana", "t") as ana:
        yield ana


def test_a_command_that_needs_a_seat_says_how_to_join_even_if_its_arguments_are_wrong(typed):
    for name in [name for name, command in commands("slash").items() if command.needs_seat]:
        assert typed(f"{name} a b c d")["card"]["body"].startswith("state: detached\n")
        assert typed(f"{name} --help")["card"]["body"].startswith(f"usage: /team {name}")


def test_outside_a_team_each_card_says_how_to_join_except_that_of_leave(typed):
    assert "/team-join" in typed("roster")["card"]["hint"]
    assert "hint" not in typed("join t bo")["card"]
    assert "hint" not in typed("leave")["card"]


def test_attach_takes_a_seat_first(pi, typed):
    assert typed("attach ana bo")["card"]["tone"] != "error"
    assert (pi.loop.agent.name, pi.loop.agent.status().peers) == ("bo", ["ana"])


def test_what_is_missing_is_picked_from_a_menu_but_a_mistake_is_not(typed, ana):
    typed("join t bo")
    first = ana.ask("bo", "1")
    second = ana.ask("bo", "2")
    pick = typed("reply yes")["pick"]
    assert (pick["argument"], pick["values"]) == ("id", [first.id, second.id])
    typed("reply yes", id=second.id)
    assert ana.wait(second.id, 0).body == "yes"
    assert typed("send hello")["pick"]["argument"] == "kind"
    assert typed("connect")["pick"]["values"] == ["ana"]
    assert "pick" not in typed("tell anna hello")


def test_a_panel_is_opened_and_closed(typed):
    typed("join t bo")
    assert [typed(f"panel {name}") for name in ("", "log", "off")] == [{"panel": it} for it in ("roster", "log", None)]


def test_a_bad_join_is_refused_before_the_seat_is_given_up(pi, typed):
    typed("join t bo")
    seated = pi.loop.agent
    assert typed("join t a,b --new")["card"]["tone"] == "error"
    assert pi.loop.agent is seated
    with Team("t") as team:
        assert team.profile("bo").status != "offline"


def test_pis_process_runs_the_commands_of_the_layers_above_it(ana):
    lines = ["join t bo", "report", "teams", "amq stop"]
    calls = [{"type": "command", "call": number, "line": line, "chosen": {}} for number, line in enumerate(lines)]
    said = subprocess.check_output(
        [sys.executable, "-m", "teammates.pi_host"], input="".join(f"{json.dumps(it)}\n" for it in calls), text=True
    )
    cards = [it["value"]["card"] for it in map(json.loads, said.splitlines()) if it["type"] == "result"]
    assert [card["tone"] for card in cards] == ["muted"] * len(lines)
    assert cards[1]["body"].startswith("Team t, the last")
    assert ana.team.root in cards[2]["body"]


def test_an_invite_is_shown_but_is_never_on_a_card(typed):
    typed("join t bo")
    try:
        results = [typed(line) for line in ("net start --mode mesh --listen 127.0.0.1:0", "invite", "net rotate")]
    finally:
        stopped = typed("net stop")
    assert all(list(result) == ["secret"] and "--invite" in result["secret"] for result in results)
    assert list(stopped) == list(typed("mode swim")) == ["card"]  # with the network off, `mode` gives no invite
