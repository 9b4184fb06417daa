"""These commands are for Pi alone."""

from teammates.commands.spec import CLI, SLASH, Arg, Command, Section
from teammates.commands.table.network import JOIN_OPTIONS

SECTION = Section(
    "Pi",
    (
        Command(
            "setup",
            "Let a harness that you start yourself join from inside its conversation",
            (
                Arg("harness", "which one", choices=("pi", "claude", "codex", "opencode")),
                Arg("--remove", "take it out again", "flag"),
            ),
            "team setup pi",
            CLI,
        ),
        Command(
            "join",
            "Join a team; also /team-join",
            (
                Arg("team", "by default, TEAM_CHANNEL or `default`", optional=True),
                Arg("name", "by default, the persona's or the folder's", optional=True),
                Arg("--about", "what you do, for teammates to read", metavar="TEXT"),
                Arg("--label", "be reached as @LABEL; may repeat", "list", into="labels", metavar="LABEL"),
                Arg("--new", "archive the team's data, and start afresh", "flag"),
                *JOIN_OPTIONS,
            ),
            "/team join forex designer",
            SLASH,
        ),
        Command("leave", "Leave the team, which ends your requests", (), "/team leave", SLASH, needs_seat=True),
        Command(
            "connect",
            "Pick a peer from those who are available",
            (Arg("peer", "if you give none, you are asked", optional=True, completes="member"),),
            "/team connect",
            SLASH,
            picks=("peer_needed",),
        ),
        Command(
            "panel",
            "Show a live panel; also Ctrl-t and then r, m or t",
            (Arg("name", "the default is roster", optional=True, choices=("roster", "log", "tasks", "off")),),
            "/team panel tasks",
            SLASH,
            needs_seat=True,
        ),
    ),
)
