"""The notifier runs `TEAM_NOTIFY` for each new need, and for each other message to the human.

A transaction that may have raised a need starts it, and it ends a second after the last one. It takes the command from
its own environment alone. A team's text reaches the command only as data: on standard input, and in a variable.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from teammates.api.needs import Needs
from teammates.api.team import Team
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message, new_id
from teammates.protocol.names import GUARD, HUMAN, pair_thread
from teammates.protocol.needs import Need
from teammates.system import processes
from teammates.system.lock import is_held
from teammates.text import people
from teammates.text.escaping import line
from teammates.ui.needs import all_needs, is_of_a_blockage, mail_about

_MOST_RUNS = 5  # for the needs of one kind, within the window
_WINDOW_SECONDS = 10
_STARTING_SECONDS = 30  # for so long, a request is not stuck while `team up` or a keeper is starting a worker
_LINGER_SECONDS = 1.0
_POLL_SECONDS = 0.1
_LOOK_AGAIN_SECONDS = 0.5  # at needs that are being held back
_TURN_SECONDS = 0.2  # how long a run of the command has to itself, so that they come in order
_TEXT_CHARS = 300


class Notifier:
    def __init__(self, team: Team, command: str) -> None:
        self._team = team
        self._store = Needs(team)
        self._command = command
        self._runs: defaultdict[str, list[float]] = defaultdict(list)  # for each kind of need, when it was run

    def serve(self) -> None:
        while True:
            is_done = self._round()
            has_news = self._wait_for_news(_LINGER_SECONDS if is_done else _LOOK_AGAIN_SECONDS)
            if is_done and not has_news and self._store.retire_notifier():
                return

    def _wait_for_news(self, seconds: float) -> bool:
        """It has no bell, since a team with a living bell counts as running, and could not be deleted."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
            if self._store.has_news():
                return True
        return False

    def _round(self) -> bool:
        """Announce what is new. Returns False if something is left for a later round."""
        needs, mail = self._store.begin_round(all_needs)
        telling = mail_about(needs, mail)
        new = self._store.not_announced(needs)
        by_kind = defaultdict(list)
        for need in self._without_passing(new):
            by_kind[need.kind].append(need)
        announced = sum(self._announce_needs(same_kind, telling) for same_kind in by_kind.values())

        # The notice of a need is not news beside it, nor is that of a blockage once it has passed.
        of_new = {message.id for need in new for message in telling[need.key]}
        of_any = {message.id for messages in telling.values() for message in messages}
        others = [message for message in mail if message.id not in of_new]
        no_news = {message.id: message for message in others if message.id in of_any or is_of_a_blockage(message)}
        if no_news:
            self._store.take_on([], list(no_news.values()))
        is_all_told = self._announce_mail([message for message in others if message.id not in no_news])
        return is_all_told and announced == len(new)

    def _without_passing(self, needs: list[Need]) -> list[Need]:
        """Leave out the requests that are stuck only because their workers are about to join."""
        young = {it.key for it in needs if it.kind == "stuck" and self._team.now() - it.since < _STARTING_SECONDS}
        if young and self._is_starting_workers():
            return [need for need in needs if need.key not in young]
        return needs

    def _is_starting_workers(self) -> bool:
        from teammates.launch import started

        if is_held(f"{self._team.root}/up.lock"):
            return True
        running = started.by_member(self._team.root)
        return any(member.status == "offline" and running[member.name] for member in self._team.roster())

    def _announce_needs(self, needs: list[Need], telling: dict[str, list[Message]]) -> int:
        """These are of one kind. A flood of them is told in one run. Returns how many have been dealt with."""
        kind = needs[0].kind
        runs = self._runs[kind] = [at for at in self._runs[kind] if time.monotonic() - at < _WINDOW_SECONDS]
        room = _MOST_RUNS - len(runs)
        if not room:
            return 0
        for group in [[need] for need in needs] if len(needs) <= room else [needs]:
            mail = [message for need in group for message in telling[need.key]]
            if self._store.take_on(group, mail):
                runs.append(time.monotonic())
                text = self._text_of(group)
                message = mail[0] if mail and len(group) == 1 else self._as_notice(text)
                self._run(message, text, group)
        return len(needs)

    def _announce_mail(self, mail: list[Message]) -> bool:
        """Each message has a run of its own. A new need goes ahead of the rest, and then this returns False."""
        end = time.monotonic() + _TURN_SECONDS
        for message in mail:
            if time.monotonic() > end and self._store.has_news():
                return False
            if self._store.take_on([], [message]):
                self._run(
                    message, self._line(f"{message.kind} from {message.sender}", people.preview(message, 200)), []
                )
        return not mail

    def _text_of(self, needs: list[Need]) -> str:
        first = needs[0]
        if len(needs) == 1:
            return self._line(first.kind, first.who, first.what)
        return self._line(f"{first.kind} ({len(needs):,})", f"the first: {first.who}", first.what)

    def _line(self, *parts: str) -> str:
        """It begins with a word of ours, so that no program can take it for an option or a file."""
        return line(self._team.shortened(people.dotted(f"Team {self._team.name}", *parts)), _TEXT_CHARS)

    def _as_notice(self, text: str) -> Message:
        """A need that has come with no mail is given the form of the guard's, so the command always gets a message."""
        now = self._team.now()
        notice = Message(new_id(now), GUARD, (HUMAN,), "notice", text, pair_thread(GUARD, HUMAN), now, GUARD)
        return notice._replace(team=self._team.name, root=self._team.root)

    def _run(self, message: Message, text: str, needs: list[Need]) -> None:
        """A command that is slow is left to finish by itself."""
        value: dict[str, Any] = message.to_json() | {"text": text, "needs": [need.to_json() for need in needs]}
        env = os.environ | {"TEAM_TEXT": text, "TEAM_NEED": needs[0].kind if needs else ""}
        with tempfile.TemporaryFile() as given:
            given.write(json.dumps(value).encode())
            given.seek(0)
            process = subprocess.Popen(["/bin/sh", "-c", self._command], stdin=given, env=env)
        with suppress(subprocess.TimeoutExpired):
            if status := process.wait(_TURN_SECONDS):
                print(f"TEAM_NOTIFY ended with status {status}.", file=sys.stderr, flush=True)


def main(root: str) -> None:
    home, name = os.path.split(root)
    try:
        with Team(name, home, start_link=False) as team:
            if team.exists:
                Notifier(team, processes.notify_command() or "").serve()
    except TeamError as error:
        if error.code != "team_gone":
            sys.exit(f"TEAM_NOTIFY could not be run: {error.message}")


if __name__ == "__main__":
    main(sys.argv[1])
