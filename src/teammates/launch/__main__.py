"""`team up` starts this process for each member whose name it has reserved. It turns into the member's harness."""

import json
import sys

from teammates.host.assignment import Assignment
from teammates.launch.run import become_harness
from teammates.protocol.errors import TeamError
from teammates.text.escaping import visible

assignment = Assignment.parse(sys.argv[1])
args = json.loads(sys.argv[2])
try:
    become_harness(assignment, assignment.persona(), headless="--headless" in sys.argv, args=args)
except TeamError as error:
    sys.exit(f"team: {visible(error.message)}")
