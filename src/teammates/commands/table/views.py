"""Commands for seeing the team as a whole, and keeping it in order."""

from teammates.commands.spec import CLI, Arg, Command, Section
from teammates.commands.table.mail import SINCE

SECTION = Section(
    "Seeing and mending",
    (
        Command(
            "export",
            "Write the history as a page with a timeline, as Markdown or as JSON",
            "teammates.ui.export:export",
            (
                Arg("--format", "else by the file's ending, else md", choices=("html", "md", "json")),
                Arg("--output|-o", "write to this file", metavar="FILE", completes="file", into="output"),
                SINCE,
                Arg("--task", "only this request, its sub-requests and replies", metavar="ID", completes="message"),
                Arg("--redact", "leave out subjects, bodies, reasons, file names and paths", "flag"),
            ),
            "team export --format html --since 12h -o night.html",
            CLI,
        ),
    ),
)
