"""Codex runs this before each patch, to learn whether a teammate has claimed one of the files.

A mere warning is left to the host. Codex would put a hook's words between the call and its output, which DeepSeek
refuses.
"""

import json
import os
import re
import sys

from teammates.host.assignment import Assignment
from teammates.host.tools import check_edit

_PATH_IN_PATCH = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$", re.MULTILINE)


def main(assignment: Assignment) -> None:
    call = json.load(sys.stdin)
    agent = assignment.open_without_seat()
    paths = [os.path.join(call["cwd"], path.strip()) for path in _PATH_IN_PATCH.findall(call["tool_input"]["command"])]
    text_by_verdict = dict(check_edit(agent, path) for path in paths)
    answer = {"hookEventName": "PreToolUse"}
    if "stop" in text_by_verdict:
        answer |= {"permissionDecision": "deny", "permissionDecisionReason": text_by_verdict["stop"]}
    print(json.dumps({"hookSpecificOutput": answer}))


if __name__ == "__main__":
    main(Assignment.parse(sys.argv[1]))
