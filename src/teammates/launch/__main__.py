"""`team up` starts this process for each member whose name it has reserved. It turns into the member's harness."""

import sys

from teammates.commands import persona
from teammates.host.assignment import Assignment
from teammates.launch.run import become_harness
from teammates.protocol.errors import TeamError
from teammates.text.escaping import visible

assignment = Assignment.parse(sys.argv[1])
try:
    become_harness(assignment, persona.in_folder(assignment.folder), headless="--headless" in sys.argv, args=[])
except TeamError as error:
    sys.exit(f"team: {visible(error.message)}")
