"""Runs before each of Codex's patches, and says if a teammate holds one of the files."""

import json
import os
import re
import sys

from teammates.host.seat import Seat

event = json.load(sys.stdin)
loop = Seat.parse(sys.argv[1]).visit()
paths = re.findall(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$", event["tool_input"]["command"], re.M)
claims = dict(loop.check_edit(os.path.join(event["cwd"], path.strip())) for path in paths)
answer = {"hookEventName": "PreToolUse"}
if "stop" in claims:
    answer |= {"permissionDecision": "deny", "permissionDecisionReason": claims["stop"]}
elif "warn" in claims:
    answer |= {"additionalContext": claims["warn"]}
print(json.dumps({"hookSpecificOutput": answer}))
