"""A team whose members `team up` starts on the harness in `wren.py`."""

from contextlib import closing
from pathlib import Path

import psutil
import pytest

from demo.sandbox import alive, command_of, until
from hosts.test_outside import install
from teammates import Member, Team
from teammates.launch.start import KEEPER


class Wrens:
    def __init__(self, sandbox, team="default"):
        self.sandbox = sandbox
        self.run = sandbox.team
        sandbox.env["TMUX_TMPDIR"] = sandbox.env["TMPDIR"]
        install(sandbox, "wren", Path(__file__).with_name("wren.py").read_text(), {"wren": "wren:WREN"})
        self.team = Team(team, sandbox.team_home, create=True)

    def close(self):
        """What `up` starts is nobody's child."""
        self.team.close()
        self.run("down", "--team", self.team.name)

    def folder(self, name):
        (self.sandbox.folder(name) / "persona.yaml").write_text("harness: wren\n")
        return self.sandbox.root / name

    def up(self, *words, **options):
        """Each member's state. A word that is no option is a member, in a folder of that name."""
        words = [word if word.startswith("-") else self.folder(word) for word in words]
        return {member["name"]: member["state"] for member in self.run("up", *words, **options)["members"]}

    def ask(self, name, statement):
        with Member("lead", self.team) as lead:
            return lead.ask(name, statement).id

    def value(self, name, expression):
        """What an expression is in the member's process, as text."""
        with Member("lead", self.team) as lead:
            return lead.wait(lead.ask(name, f"answer = {expression}").id, 60).body

    def worker(self, name):
        return psutil.Process(int(self.value(name, "os.getpid()")))

    def processes(self):
        found = psutil.process_iter(["environ"])
        return [it for it in found if alive(it) and (it.info["environ"] or {}).get("HOME") == str(self.sandbox.home)]

    def keeper(self, name):
        [keeper] = [it for it in self.processes() if KEEPER in command_of(it) and it.environ()["TEAM_NAME"] == name]
        return keeper

    def events(self, event, name):
        return [entry.detail for entry in self.team.events() if (entry.event, entry.member) == (event, name)]

    def wait_for_start(self, name, count):
        until(lambda: len(self.events("online", name)) == count, f"start {count} of {name}")

    def log(self, name):
        return Path(self.team.root, "logs", f"{name}.log").read_text()

    def set_in_keepers(self, **constants):
        """Keepers that start from now on have these values in place of their own."""
        code = f"""if {KEEPER!r} in __import__("sys").orig_argv:
            import os, sys
            from teammates.launch import keeper
            vars(keeper).update({constants!r})
            sys.argv = sys.orig_argv[-2:]
            keeper.main()
            os._exit(0)"""
        (self.sandbox.folder("site") / "sitecustomize.py").write_text(code)


@pytest.fixture
def wrens(sandbox):
    with closing(Wrens(sandbox)) as wrens:
        yield wrens


def wait_for_end(*processes):
    until(lambda: not any(map(alive, processes)), "processes to end")
