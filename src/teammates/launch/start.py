"""A start is one member that `team up` is about to run, with the commands for that."""

import json
from typing import NamedTuple

from teammates.host.assignment import Assignment
from teammates.system.processes import python

KEEPER = "teammates.launch.keeper"


class MemberStart(NamedTuple):
    assignment: Assignment
    args: list[str]  # the user's, for the harness
    resume: list[str]  # the words that bring its conversation back, if it has one

    @classmethod
    def parse(cls, text: str) -> "MemberStart":
        assignment, args, resume = json.loads(text)
        return cls(Assignment(*assignment), args, resume)

    def afresh(self) -> "MemberStart":
        return self._replace(resume=[])

    def command(self, headless: bool) -> list[str]:
        """The process that turns into the harness."""
        options = ["--headless"] if headless else []
        return python("teammates.launch", str(self.assignment), json.dumps([*self.resume, *self.args]), *options)

    def keeper_command(self) -> list[str]:
        return python(KEEPER, json.dumps(self))
