"""This is the scripted model of the shop's workers and reviewer.

Any worker may get any item, and in any order, so each step is chosen from the latest request that the model is shown.
"""

import re
from typing import NamedTuple

from demo.errors import DemoError
from demo.model import Gate, call
from demo.shop import edits
from demo.writing import write_files

_FRAME = re.compile(r"^\[team (?P<kind>task|review) id=(?P<id>\w+).*?^\[end (?P=id)", re.MULTILINE | re.DOTALL)


class Work(NamedTuple):
    """What a worker writes, and then answers, when its task has these words in it."""

    words: str
    files: dict[str, str]
    answer: str


DISCOUNT = Work("Take 10% off", edits.DISCOUNT, "Large orders get 10% off.")
SHIPPING = Work("Charge $5", edits.SHIPPING, "Small orders pay for shipping.")
# A task that has come back still has its item's words, so the reasons for a return are looked for first.
WORK = (
    Work("Resolve the conflicts", edits.BOTH_RULES, "The total has both the discount and the shipping."),
    Work("'$5.0' != '$5.00'", edits.TWO_PLACES, "Amounts have commas, and keep two decimal places."),
    Work("Please add a test", edits.STOCK_TEST, "Selling too many is refused, and that has a test."),
    DISCOUNT,
    SHIPPING,
    Work("Put commas", edits.COMMAS, "Amounts have commas."),
    Work("Refuse to sell", edits.STOCK_LIMIT, "Selling too many is refused."),
)


class Parts:
    """A step for `Model.always`, which plays every member."""

    def __init__(self):
        self._gates = {}

    def __call__(self, request):
        frame, steps_taken = _latest_request(request)
        if steps_taken >= 2:
            return "I have replied."
        if frame["kind"] == "review":
            return _verdict(frame, request.last_result) if steps_taken else _list_changed_files(frame)
        work = _work_for(frame[0])
        if steps_taken:
            return call("team_reply", id=frame["id"], body=work.answer)
        writes = write_files(request, work.files)
        if work in (DISCOUNT, SHIPPING):
            return self._once_both_have_begun(work, writes)
        return writes

    def _once_both_have_begun(self, work, step):
        """The model thinks until the other item has been shown too. So both begin on one commit, and must conflict."""
        gate = self._gates.setdefault(work.words, Gate(step))
        if len(self._gates) == 2:
            for each in self._gates.values():
                each.release()
        return gate


def _latest_request(request):
    """The frame of the latest task or review, and how many times the model has spoken since."""
    steps_taken = 0
    for turn in reversed(request.messages):
        if turn.role == "assistant":
            steps_taken += 1
        elif frame := _FRAME.search(turn.text):
            return frame, steps_taken
    raise DemoError(f"The model was called with no task or review:\n{request.news}")


def _work_for(task):
    for work in WORK:
        if work.words in task:
            return work
    raise DemoError(f"The script has no work for this task:\n{task}")


def _list_changed_files(review):
    diff = re.search(r"git diff \w+ \w+", review[0])[0]
    return call("bash", command=f"{diff} --name-only")


def _verdict(review, changed_files):
    tests = [name for name in changed_files.split() if name.startswith("test_")]
    if tests:
        return call("team_reply", id=review["id"], kind="approve", body=f"It is tested in {', '.join(tests)}.")
    return call("team_reply", id=review["id"], kind="changes", body="Please add a test of the new behaviour.")
