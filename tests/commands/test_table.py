"""Every row of the command table has a handler that fits it, on each of its surfaces."""

import inspect
import subprocess
import sys
from functools import partial

import pytest

from teammates import TeamError, cli
from teammates.commands import table
from teammates.commands.run import find_handler
from teammates.commands.spec import Command
from teammates.harnesses.pi import slash

SURFACES = ("cli", "slash", "tool")


@pytest.mark.parametrize("surface", SURFACES)
def test_every_row_has_a_handler_that_takes_its_arguments(surface, pi):
    bindings = {
        "cli": cli.BINDINGS,
        "slash": [partial(slash.handler_of, pi.loop), *pi.loop.bindings],
        "tool": [pi.loop.handler_of],
    }
    misfits = {}
    for name, command in table.commands(surface).items():
        arguments = dict.fromkeys(arg.key for arg in command.args)
        try:
            inspect.signature(find_handler(command, bindings[surface])).bind("a context", **arguments)
        except (TeamError, TypeError) as error:
            misfits[name] = error
    assert misfits == {}


def test_a_row_with_no_handler_is_refused():
    with pytest.raises(TeamError, match="dance cannot be run from here"):
        find_handler(Command("dance", "Dance"), cli.BINDINGS)


def test_pis_join_never_falls_back_on_the_shells():
    with pytest.raises(TeamError):
        find_handler(table.commands("slash")["join"])


@pytest.mark.parametrize("surface", SURFACES)
def test_every_row_is_found_by_its_own_name(surface):
    """So no two rows of a surface have the same name, and no name is the start of another."""
    rows = [row for section in table.sections() for row in section.commands if surface in row.surfaces]
    assert [table.named_by(row.name.split(), surface) for row in rows] == rows


def test_the_kinds_that_tab_offers_are_those_that_the_help_names():
    args = [arg for command in table.commands("cli").values() for arg in command.args if arg.kinds]
    assert args and all(kind in arg.help for arg in args for kind in arg.kinds)


def test_tell_imports_no_other_commands_code():
    script = "import sys; from teammates import cli; cli.run(['tell', 'human', 'x', '--as', 'bo']); print(*sys.modules)"
    subprocess.check_output([sys.executable, "-c", script])  # the first makes the store
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    layers = {name.split(".")[1] for name in loaded if name.startswith("teammates.")}
    assert not layers & {"launch", "ui", "harnesses", "bridges", "host", "net"}
    needless = (
        "api.deliveries",
        "text.models",
        "engine.mail.replying",
        "engine.machines",
        "engine.code",
        "store.files",
    )
    assert not {"json", "signal", *(f"teammates.{name}" for name in needless)} & set(loaded)
    assert sum(name.startswith("teammates.") for name in loaded) <= 95  # each costs about 0.4% of the command
    commands = {name.removeprefix("teammates.commands.") for name in loaded if name.startswith("teammates.commands.")}
    assert commands == {
        "parsing",
        "spec",
        "table",
        "table.mail",
        "run",
        "short_ids",
        "context",
        "callers",
        "handlers",
        "sending",
    }
