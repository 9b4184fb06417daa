"""A worker for `test_landing.py`. A task's text is a line to write, and the sort of trouble to make with it."""

import contextlib
import re
import sys
from pathlib import Path

from teammates import Member, Refused


def work(folder, line, sort, returns):
    """It may have done some of this before it was killed. Of a conflict it keeps both sides."""
    path = folder / ("shared.txt" if sort == "conflicts" else f"{line}.txt")
    lines = [*(path.read_text().splitlines() if path.exists() else []), line]
    draft = folder / "build/draft"  # it is ignored, and a kill must not leave half a file
    draft.parent.mkdir(exist_ok=True)
    draft.write_text("".join(f"{it}\n" for it in dict.fromkeys(lines) if not re.match("[<=>]{7}", it)))
    draft.replace(path)
    bad = folder / "bad.txt"
    if sort == "fails-always" or (sort == "fails-once" and returns == 0):
        bad.write_text("BAD\n")
    else:
        bad.unlink(missing_ok=True)


with Member(sys.argv[1], join=False) as me:
    folder = Path(me.join(labels=["dev"], worktree=True).folder)
    while delivery := me.recv():
        task = delivery.message
        if task.kind == "task":
            work(folder, *task.body.split(), task.change.returns)
            with contextlib.suppress(Refused):  # it has been canceled meanwhile
                me.reply("Done.", task.id)
