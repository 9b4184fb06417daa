"""These commands are for what a team shares: claims, decisions and search."""

from teammates.commands.spec import Arg, Command, Section
from teammates.commands.table.mail import FILTERS

_GLOBS = Arg("globs", "paths or globs, from the working directory", "list", metavar="GLOB", completes="file")

SECTION = Section(
    "Shared work",
    (
        Command("claim", "Reserve files, so that teammates keep off", (_GLOBS,), "team claim 'src/api/**'"),
        Command(
            "release",
            "Give up claims: all of yours, or these. The human can break anyone's",
            (_GLOBS._replace(optional=True),),
            "team release 'src/api/**'",
        ),
        Command("claims", "List who holds which files", (), "team claims"),
        Command("decisions", "List the team's current decisions", (), "team decisions"),
        Command(
            "search",
            "Find messages that hold all the words, best first",
            (Arg("words", "any text; a final * matches any ending", "list"), *FILTERS),
            "team search rate limit --from bo",
        ),
    ),
)
