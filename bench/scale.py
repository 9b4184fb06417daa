"""Every everyday command through each interface: on an empty store, a long history, a long queue and a large team."""

import json
import os
import random
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import big_store, copy_store, median, prose, timed
from teammates import Member

TEAM = str(Path(sys.executable).with_name("team"))
ROUNDS = {"API": 100, "Pi": 100, "MCP": 100, "CLI": 9}


class Pipe:
    """One of our processes that a harness calls tools through, in JSON lines."""

    def __init__(self, home, *argv):
        env = {"TEAM_HOME": home, "PATH": os.environ["PATH"]}
        self.process = subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def tell(self, **fields):
        self.process.stdin.write(json.dumps(fields).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, answer, **fields):
        self.tell(**fields)
        return next(found for line in self.process.stdout if answer in (found := json.loads(line)))[answer]

    def close(self):
        self.process.communicate()


class PiPipe(Pipe):
    def __init__(self, home, team="big", name="cy"):
        self.name = name
        super().__init__(home, sys.executable, "-m", "teammates.pi_host")
        self.ask("value", type="join", call=1, session=None, options={"team": team, "name": name, "new": False})

    def call(self, name, **arguments):
        assert not self.ask("value", type="tool", call=1, name=f"team_{name}", arguments=arguments)["failed"]


class McpPipe(Pipe):
    def __init__(self, home, team="big", name="di"):
        self.name = name
        super().__init__(home, TEAM, "mcp", "--team", team, "--as", name)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        self.ask("result", jsonrpc="2.0", id=1, method="initialize", params=hello)
        self.tell(jsonrpc="2.0", method="notifications/initialized")

    def call(self, name, **arguments):
        params = {"name": f"team_{name}", "arguments": arguments}
        assert not self.ask("result", jsonrpc="2.0", id=1, method="tools/call", params=params).get("isError")


class Scene:
    """One store, in which ana gives bo work that goes ahead of whatever is pending."""

    def __init__(self, home, members=50, pending=0, size=100):
        self.home, self.body = home, prose(size, random.Random(size))
        self.ana, self.bo = (Member(name, "big", home=home) for name in ("ana", "bo"))
        for number in range(members - 2):
            Member(f"m{number}", self.ana.team)
        for _ in range(max(pending, 0)):
            self.ana.ask("bo", prose(100), "task", priority="low")
        for _ in range(60):  # so that every list has as much to show
            self.ana.wait(self.bo.reply("old", self.ana.ask("bo", prose(100)).id).re, 0)
        for _ in range(50 * (not pending)):
            self.ana.ask("bo", prose(100), "task", priority="low")
        self.pi, self.mcp = (partial(self.tools, pipe(home)) for pipe in (PiPipe, McpPipe))

    def api(self):
        ana, bo, ids = self.ana, self.bo, []
        yield "ask", lambda: ids.append(ana.ask("bo", self.body).id)
        yield "tell", lambda: ana.tell("cy", self.body)
        yield "recv", lambda: bo.recv(0)
        yield "reply", lambda: bo.reply(self.body, ids[0])
        yield "wait", lambda: ana.wait(ids[0], 0)
        yield "show", lambda: ana.show(ids[0])
        yield "inbox", lambda: bo.inbox(limit=50)
        yield "pending", lambda: bo.pending(50)
        yield "tasks", lambda: ana.team.tasks(limit=50)
        yield "history", lambda: ana.team.history(50)
        yield "status", bo.status
        yield "roster", bo.roster

    def tools(self, pipe):
        call, id = pipe.call, self.ana.team.shortened(self.ana.ask(pipe.name, self.body).id)
        yield "send", lambda: call("send", to="ana", kind="note", body=self.body)
        yield "inbox", lambda: call("inbox")
        yield "reply", lambda: call("reply", id=id, body=self.body)
        yield "info", lambda: call("info")
        yield "roster", lambda: call("roster")
        yield "read", lambda: call("inbox", id=id)
        yield "claim", lambda: call("claim", globs=[f"{pipe.name}.py"])

    def cli(self):
        def team(name, *words):
            argv, env = [TEAM, "--as", name, *words], {"TEAM_HOME": self.home}
            return subprocess.run(argv, env=env, input=self.body, capture_output=True, text=True, check=True).stdout

        self.bo.close()
        ids = []
        yield "ask", lambda: ids.append(team("ana", "ask", "bo", "-").split()[1])
        yield "tell", lambda: team("ana", "tell", "cy", "-")
        yield "recv", lambda: team("bo", "recv")
        yield "reply", lambda: team("bo", "reply", ids[0], "-")
        yield "wait", lambda: team("ana", "wait", ids[0])
        for command in ("inbox", "pending", "tasks", "history", "status", "roster"):
            yield command, lambda command=command: team("bo", command)


def measure(scenes, interface, rounds):
    """Medians by scene and command. The scenes take turns, so that a slow moment of the machine falls on all."""
    times = {label: {} for label in scenes}
    for _ in range(rounds):
        for label, scene in scenes.items():
            for command, action in getattr(scene, interface.lower())():
                times[label].setdefault(command, []).extend(timed(action, 1))
    return {label: {command: median(found) for command, found in by.items()} for label, by in times.items()}


def run(report):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        scenes = {
            "an empty store": Scene(f"{folder}/empty"),
            "10,000 pending": Scene(f"{folder}/pending", pending=9_990),
        }
        for count in (100_000, 1_000_000):
            scenes[f"{count:,} messages"] = Scene(copy_store(big_store(count)[0], f"{folder}/{count}"), members=2)
        os.sync()
        shapes = {f"{count} members": Scene(f"{folder}/{count}m", members=count) for count in (2, 20, 200)}
        shapes |= {f"bodies of {size:,} bytes": Scene(f"{folder}/{size}b", size=size) for size in (10_000, 1 << 20)}
        for interface, rounds in ROUNDS.items():
            times = measure(scenes, interface, rounds)
            empty = times.pop("an empty store")
            for command, value in empty.items():
                report(f"{interface} {command}", value, "ms")
            for label, found in times.items():
                worst = max(found, key=lambda command: found[command] / empty[command])
                ratio = found[worst] / empty[worst]
                report(f"{interface}, {label}: the worst, {worst}", ratio, "x", "within 1.3x", ratio <= 1.3)
            for label, found in measure(shapes, interface, max(3, rounds // 10)).items():
                first, worst = next(iter(found)), max(found, key=found.get)
                report(f"{interface}, {label}: {first}", found[first], "ms")
                report(f"{interface}, {label}: the slowest, {worst}", found[worst], "ms")
