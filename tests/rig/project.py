"""A user's repository in a sandbox, with a team that is tied to it. Git, the store and the queue are all real."""

import contextlib
import os
import subprocess
from pathlib import Path

import psutil

from demo.sandbox import alive, command_of, until
from demo.script import WAIT_SECONDS as SOON
from rig.machines import Machine
from teammates import Member, Team
from teammates.protocol.states import ENDINGS

FILES = {"a.txt": "one\ntwo\nthree\n", "b.txt": "bee\n", ".gitignore": ".env\nbuild/\n"}
# It fails if any file of the project says BAD.
CHECK = "! grep -rl BAD --include='*.txt' ."


def write(folder, files):
    """A value of None deletes the file."""
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_bytes(text if isinstance(text, bytes) else text.encode())


class Project:
    def __init__(self, machine=None, files=FILES):
        self.machine = machine or Machine("t")
        self.root = self.machine.folder("shop")
        self.branch = f"team/{self.machine.env['TEAM_CHANNEL']}/main"
        self._open = contextlib.ExitStack()
        if files is not None:
            self.git("init", "-q", "-b", "main")
            self.commit(files)

    def close(self):
        self._open.close()
        for process in self.queue_processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.machine.close()

    # Git, as the user

    def git(self, *words, cwd=None, status=0):
        identity = ["-c", "user.name=User", "-c", "user.email=user@example.com"]
        done = subprocess.run(
            ["git", *identity, *words], cwd=cwd or self.root, env=self.machine.env, capture_output=True
        )
        assert status is None or done.returncode == status, done.stderr
        return os.fsdecode(done.stdout).strip()

    def commit(self, files, message="The user's work"):
        write(self.root, files)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message)
        return self.git("rev-parse", "HEAD")

    @property
    def tip(self):
        return self.git("rev-parse", self.branch)

    def landed(self, path, revision=None):
        """A file's text on the team's branch, or None."""
        return self.git("show", f"{revision or self.branch}:{path}", status=None) or None

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()

    # The team

    def run(self, *words, cwd=None, **options):
        """`team --json`, in the user's checkout."""
        return self.machine.team(*words, cwd=cwd or self.root, **options)

    def tie(self, *options, **more):
        return self.run("repo", *options, **more)

    def open(self):
        team = self._open.enter_context(Team(self.machine.env["TEAM_CHANNEL"], self.machine.team_home))
        team.engine.starts_link = False
        return team

    def member(self, name, **options):
        """A member in this process, with no worktree."""
        return self._open.enter_context(Member(name, self.open(), **options))

    def worker(self, name, labels=("dev",)):
        member = self.member(name, join=False)
        return Worker(member, Path(member.join(labels=labels, worktree=True).folder))

    def queue_processes(self):
        """The landing queue, and the shell that starts it again."""
        root = str(self.machine.team_home / self.machine.env["TEAM_CHANNEL"])
        return [it for it in psutil.process_iter() if command_of(it)[-2:] == ["teammates.repo", root] and alive(it)]

    def until_queue_ends(self):
        until(lambda: not self.queue_processes(), "the landing queue to end")

    def log(self):
        path = self.machine.team_home / self.machine.env["TEAM_CHANNEL"] / "log"
        return path.read_text() if path.exists() else ""

    def reaches(self, task, *states):
        """Wait until a request is in one of these states, and return it. Any other ending fails at once."""
        team = self.open()

        def found():
            message = team.show(task.id)
            (receipt,) = message.receipts.values()
            assert receipt.state in states or receipt.state not in ENDINGS, (receipt, message.change)
            return receipt.state in states and message

        return until(found, lambda: f"{states}: {team.show(task.id)}\n{self.told_human()}\n{self.log()}")

    def told_human(self):
        """The guard's notices to the human."""
        return [it.body for it in self.open().messages() if it.sender == "guard" and it.thread.startswith("guard/")]


class Worker:
    """A member with a worktree, which a test plays by hand."""

    def __init__(self, member, folder):
        self.member, self.folder, self.name = member, folder, member.name

    def take(self, request=None):
        delivery = self.member.recv(SOON)
        assert delivery and (request is None or delivery.message.id == request.id), delivery
        return delivery

    def answer(self, request, files=None, kind="answer", text="Done."):
        write(self.folder, files or {})
        return self.member.reply(text, request.id, kind)

    def do(self, request, files):
        self.take(request)
        return self.answer(request, files)

    def crash(self):
        """Lose the seat without giving it back, as a killed process does."""
        self.member._me.has_seat = False
        self.member.team.close()

    def read(self, path):
        path = self.folder / path
        return path.read_text() if path.exists() else None
