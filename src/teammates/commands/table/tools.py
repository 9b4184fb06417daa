"""These are a model's tools. Every character here is paid for in every model call."""

from teammates.commands.spec import TOOL, Arg, Command, Section
from teammates.commands.table.mail import FILTERS

_ATTACH = Arg("--attach", type="list")
_ID = Arg("--id", completes="message")
_WAIT = Arg("--wait", type="flag")

SECTION = Section(
    "Tools for a model",
    (
        Command(
            "team_send",
            "Message a name, @label, * or human. kind: question, task, review, note (wakes nobody), decision (a rule "
            "for all), task_cancel. wait ends your turn until the reply. Takes deadline, supersedes, after.",
            (
                Arg("--to"),
                Arg("kind"),
                Arg("body"),
                _WAIT,
                Arg("--any", "one of @label", "flag"),
                Arg("--priority"),
                _ID,
                _ATTACH,
                Arg("--after", type="list", completes="message", hidden=True),
                *(Arg(f"--{name}", completes="message", hidden=True) for name in ("supersedes", "parent")),
                *(Arg(f"--{name}", hidden=True) for name in ("deadline", "subject", "thread")),
                *(Arg(f"--{name}", type="flag", hidden=True) for name in ("yes", "if-online")),
            ),
            surfaces=TOOL,
        ),
        Command(
            "team_reply",
            "Close a request, ending your turn. kind: answer, reject, fail; clarify or update keeps it open. "
            "Takes attach.",
            (_ID, Arg("body"), Arg("--kind"), *(arg._replace(hidden=True) for arg in (_ATTACH, _WAIT))),
            surfaces=TOOL,
        ),
        Command(
            "team_resolve",
            "Close one unanswered.",
            (Arg("id", completes="message"), Arg("reason", optional=True)),
            surfaces=TOOL,
        ),
        Command(
            "team_inbox",
            "List or read mail.",
            (
                _ID,
                *(
                    arg._replace(hidden=True)
                    for arg in (Arg("--offset", type="count"), *FILTERS, Arg("--all", type="flag"))
                ),
            ),
            surfaces=TOOL,
        ),
        Command("team_roster", "List teammates.", surfaces=TOOL),
        Command("team_info", "Your open requests.", surfaces=TOOL),
        Command(
            "team_label",
            "Your labels.",
            (Arg("--add", type="list"), Arg("--remove", type="list")),
            surfaces=TOOL,
        ),
        Command(
            "team_claim",
            "Reserve files in a shared folder.",
            (Arg("--globs", type="list"), Arg("--release", type="flag")),
            surfaces=TOOL,
        ),
        Command("team_land", "Land edits no task asked for.", (Arg("body"),), surfaces=TOOL),
        Command(
            "team_search",
            "Search mail.",
            (Arg("query"), *(arg._replace(hidden=True) for arg in FILTERS)),
            surfaces=TOOL,
        ),
        Command("team_leave", "Leave the team.", surfaces=TOOL),
        Command(
            "team_wait",
            "Wait for your next mail, which cannot wake you here. Call it when you have nothing else to do.",
            (Arg("--timeout", "seconds", "number"),),
            surfaces=TOOL,
        ),
        Command(
            "team_join",
            "Join a team of peer agents on this machine. Only if your user asks you to.",
            (
                Arg("--team"),
                Arg("--name", "your name on it"),
                Arg("--about", "what you do"),
                Arg("--labels", type="list"),
                *(Arg(f"--{name}", hidden=True) for name in ("mode", "url", "token", "seeds", "invite")),
            ),
            surfaces=TOOL,
        ),
    ),
)
