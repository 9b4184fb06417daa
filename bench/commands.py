"""The commands and tools of a team with code, on a small backlog and on a large one, in a repository of 5,000 files."""

import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

from common import median, prose, timed
from landing import Shop
from scale import McpPipe, PiPipe

SIZES = {"small": 3, "large": 1_000}  # the items of a plan, the files of a change, and the needs of the human
ROUNDS = 5


def run(report):
    for label, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            shop = Shop(folder, stack)
            for name, action, rounds in steps(shop, size):
                report(f"{label}: {name}", median(timed(action, rounds)), "ms")


def steps(shop, size):
    """Each step's name, its action, and how often that can be repeated."""
    bo = shop.worker("bo")

    def team(*words):
        return lambda: shop.team(*words)

    def edit(text):
        for number in range(size):
            Path(bo.folder, shop.file(number)).write_text(text)

    def land(interface, action):
        edit(interface)
        yield f"{interface} land", action, 1
        shop.seconds_until_no_queue()

    yield "shell repo", team("repo"), ROUNDS
    yield from land("shell", team("land", "Edits", "--as", "bo"))
    yield from land("Python", lambda: bo.land("Edits"))
    landed = shop.asker.team.tasks()[-1].id
    yield "shell diff", team("diff", landed), ROUNDS
    yield "shell show", team("show", landed), ROUNDS
    bo.close()
    for interface, kind in (("Pi's tool", PiPipe), ("MCP", McpPipe)):
        with chdir(bo.folder):
            pipe = kind(shop.asker.team.home, "shop", "bo")
        yield f"{interface} roster", lambda pipe=pipe: pipe.call("roster"), ROUNDS
        yield from land(interface, lambda pipe=pipe: pipe.call("land", body="Edits"))
        pipe.close()

    backlog = shop.folder / "backlog.md"
    backlog.write_text("".join(f"- In {shop.file(number)}: {prose(200)}\n" for number in range(size)))
    yield "shell plan", team("plan", backlog), 1
    yield "shell plan, again", team("plan", backlog), ROUNDS
    for _ in range(size):
        shop.asker.ask("human", prose(200))
    for words in (["tasks"], ["report"], ["report", "--full"], ["budget"], ["logs", "bo"]):
        yield f"shell {' '.join(words)}", team(*words), ROUNDS
    yield "shell dismiss --all", team("dismiss", "--all"), 1
    shop.asker.close()
    yield "shell delete", team("delete", "shop", "--yes"), 1
