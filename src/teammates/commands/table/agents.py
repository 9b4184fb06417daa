"""These commands start and stop agents."""

from teammates.commands.spec import CLI, Arg, Command, Section

_HEADLESS = Arg("--headless", "as an unattended worker, with no screen", "flag")
_NEW = Arg("--new", "archive the team's data, and start afresh", "flag")

SECTION = Section(
    "Agents",
    (
        Command(
            "run",
            "Start your agent in this folder as a member",
            (
                Arg("harness", "such as pi or claude; `team doctor` lists them"),
                Arg("args", "after --, the harness's own arguments", "list", optional=True),
                _HEADLESS,
                _NEW,
            ),
            "team run claude --team forex --as developer -- --continue",
            CLI,
            everyday=True,
        ),
        Command(
            "up",
            "Start a member in each folder that has none running, as its persona.yaml says",
            (Arg("folders", "the members' working folders", "list", metavar="DIR", completes="file"), _HEADLESS, _NEW),
            "team up designer developer tester --team forex",
            CLI,
        ),
        Command("down", "Stop all that `team up` started", (), "team down", CLI),
        Command(
            "mcp",
            "Serve the team's tools to any MCP client, on standard input and output",
            (Arg("--home", "where teams are kept; else TEAM_HOME", metavar="DIR"),),
            "team mcp --team forex --as cursor",
            CLI,
        ),
    ),
)
