"""These commands show the team as a whole, and keep it in order."""

from teammates.commands.spec import CLI, Arg, Command, Section
from teammates.commands.table.mail import SINCE

_TEAM_OR_ARCHIVE = Arg(
    "name", "a team's or an archive's name in `team teams`", metavar="TEAM", completes="team or archive"
)

SECTION = Section(
    "Seeing and mending",
    (
        Command(
            "top",
            "Watch the team live, and act on what needs you",
            (Arg("--light", "start in light colours", "flag"),),
            "team top",
            CLI,
        ),
        Command(
            "report",
            "Sum up on one screen what needs you, what failed, what landed and what it cost",
            (
                SINCE._replace(help="how far back: 12h (the default), 30d or an ISO time"),
                Arg("--full", "give every answer in full, and a table of the members", "flag"),
            ),
            "team report --since 12h",
        ),
        Command(
            "dismiss",
            "Take things off the list of what needs you; a request to you is rejected",
            (
                Arg("ids", "as `team report` shows them", "list", optional=True, metavar="ID"),
                Arg("--all", "all that needs you", "flag"),
            ),
            "team dismiss --all",
        ),
        Command(
            "export",
            "Write the history as a page with a timeline, as Markdown or as JSON",
            (
                Arg("--format", "else by the file's ending, else md", choices=("html", "md", "json")),
                Arg("--output|-o", "write to this file", metavar="FILE", completes="file", into="output"),
                SINCE,
                Arg("--task", "only this request, its sub-requests and replies", metavar="ID", completes="message"),
                Arg(
                    "--redact",
                    "leave out subjects, bodies, reasons, file names, paths and the output of checks",
                    "flag",
                ),
            ),
            "team export --format html --since 12h -o night.html",
            CLI,
        ),
        Command(
            "doctor",
            "Check the install, the harnesses and the teams, and name each fix",
            (),
            "team doctor",
            CLI,
        ),
        Command("teams", "List this machine's teams and archives", (), "team teams"),
        Command(
            "restore",
            "Bring an archive back as its team; what the team holds now is archived first",
            (Arg("archive", "its name in `team teams`, or its path", completes="archive"),),
            "team restore forex-20300131-093000-4f2a",
            CLI,
        ),
        Command(
            "delete",
            "Delete a team or an archive from this machine, for good",
            (
                _TEAM_OR_ARCHIVE,
                Arg("--yes", "really delete; without it, only say what would go", "flag"),
            ),
            "team delete forex --yes",
            CLI,
        ),
        Command(
            "prune",
            "Delete old history, landed branches and unused worktrees, keeping all that is open",
            (
                Arg("--older-than", "30d (the default), 12h or an ISO time", metavar="TIME"),
                Arg("--yes", "really delete; without it, only count", "flag"),
            ),
            "team prune --older-than 30d --yes",
            CLI,
        ),
        Command(
            "completion",
            "Print the script that completes commands and options in a shell",
            (Arg("shell", "your shell", choices=("bash", "zsh")),),
            "team completion bash > ~/.local/share/bash-completion/completions/team",
            CLI,
        ),
    ),
)
