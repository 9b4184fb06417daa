"""The commands that start, find and stop members, and `restore`: with one worker, and with many and a long history."""

from contextlib import closing
from pathlib import Path

from common import big_store, copy_store, median, timed
from demo.model import Model
from rig.agents import reply
from rig.network import leave_network
from rig.night import AGENT, Night

SIZES = {"small": (1, 5_000), "large": (8, 1_000_000)}  # the workers, and the messages of an archive
ROUNDS = 3


def run(report):
    leave_network()
    for label, (workers, messages) in SIZES.items():
        with closing(Model()) as model, closing(Night(model, 0)) as night:
            model.always(AGENT, reply("Yes."))
            for name, times in (members(night, workers) | restoring(night, messages)).items():
                report(f"{label}: shell {name}", median(times), "ms")


def members(night, count):
    """The first start makes the worktrees and fills the caches, so it is timed by itself."""
    up = ["up", f"pi:{count}", "--headless"]
    found = {"up, the first time": timed(lambda: night.run(*up), 1)}
    names = [member.name for member in night.open().roster() if not member.human]
    for name in names:  # so that each has a conversation to come back to
        night.run("ask", name, "Are you there?", "--wait", "60")
    for _ in range(ROUNDS):
        for words in (["open", names[0]], ["restart", names[0]], ["down"], up):
            found.setdefault(words[0], []).extend(timed(lambda words=words: night.run(*words), 1))
    night.run("down")
    return found


def restoring(night, messages):
    """From a folder elsewhere, which is copied; and then from the team's own archives, which are moved."""
    elsewhere = night.machine.root / "backup"
    copy_store(Path(*big_store(messages)), elsewhere)

    def restore(archive):
        return night.machine.team("restore", archive, "--team", "old")["archived"]

    archived = []
    copied = timed(lambda: archived.append(restore(elsewhere)), 2)
    moved = timed(lambda: archived.append(restore(archived[-1])), ROUNDS)
    return {"restore, from elsewhere": copied, "restore": moved}
