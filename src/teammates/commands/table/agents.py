"""These commands start and stop agents."""

from teammates.commands.spec import CLI, Arg, Command, Section
from teammates.commands.table.code import BACKLOG, PLAN_OPTIONS, REPO_OPTIONS

_HEADLESS = Arg("--headless", "as an unattended worker, with no screen", "flag")
_NAME = Arg("name", "a member of this machine, or of one that is `--mine`", completes="member")
_NEW = Arg("--new", "archive the team's data, and start afresh", "flag")
_UP_ARGS = (
    Arg(
        "members",
        "HARNESS[:COUNT][@LABEL] or an agent file or persona, which get worktrees; or a folder with a persona.yaml",
        "list",
        optional=True,
        metavar="MEMBER",
        completes="file",
    ),
    Arg("args", "after --, arguments for every member's harness", "list", optional=True),
    *REPO_OPTIONS,
    _HEADLESS,
    _NEW,
)

SECTION = Section(
    "Agents",
    (
        Command(
            "run",
            "Start your agent in this folder as a member",
            (
                Arg("harness", "such as pi or claude, which `team doctor` lists; or an agent file"),
                Arg("args", "after --, the harness's own arguments", "list", optional=True),
                Arg(
                    "--persona",
                    "an agent file or a persona, in place of the folder's",
                    metavar="FILE",
                    completes="file",
                ),
                Arg("--worktree", "in a folder of its own in the team's repository, from which its work lands", "flag"),
                _HEADLESS,
                _NEW,
            ),
            "team run claude --team forex --as developer -- --continue",
            CLI,
        ),
        Command(
            "up",
            "Start members: those given, else team.yaml's, else those started before",
            _UP_ARGS,
            "team up claude:2 codex@review --check 'pytest -q'",
            CLI,
        ),
        Command(
            "work",
            "Have headless workers do a backlog, and end with the report",
            (
                BACKLOG,
                *_UP_ARGS,
                *PLAN_OPTIONS,
                Arg("--cost", "stop when the team has spent this many dollars more", metavar="AMOUNT"),
                Arg("--tokens", "stop when it has used this many tokens more, such as 5m", metavar="COUNT"),
            ),
            "team work backlog.md claude:2 codex@review --check 'pytest -q'",
            CLI,
        ),
        Command(
            "down",
            "Stop what `team up` started, and say what is still running",
            (
                Arg(
                    "names",
                    "only these, also on machines that are `--mine`",
                    "list",
                    optional=True,
                    metavar="NAME",
                    completes="member",
                ),
            ),
            "team down",
            CLI,
        ),
        Command(
            "restart",
            "Stop a member that `team up` started, and start it again",
            (_NAME,),
            "team restart bo",
            CLI,
        ),
        Command(
            "open",
            "Go to a member's pane, or follow a headless worker's log, or else say where it is",
            (Arg("name", "the member", completes="member"),),
            "team open bo",
            CLI,
        ),
        Command(
            "logs",
            "Show a headless worker's output, with when each of its requests began and how it ended",
            (_NAME, Arg("--follow", "keep printing what comes", "flag")),
            "team logs bo --follow",
            CLI,
        ),
        Command(
            "mcp",
            "Serve the team's tools to any MCP client, on standard input and output",
            (Arg("--home", "where teams are kept; else TEAM_HOME", metavar="DIR"),),
            "team mcp --team forex --as cursor",
            CLI,
        ),
    ),
)
