"""These are a model's tools. Every character here is paid for in every model call."""

from teammates.commands.spec import TOOL, Arg, Command, Section
from teammates.commands.table.mail import FILTERS

_ATTACH = Arg("--attach", "files", "list")

SECTION = Section(
    "Tools for a model",
    (
        Command(
            "team_send",
            "Message teammates.",
            (
                Arg("--to", "name, a,b, @label, * or human"),
                Arg("kind", "question|task|review need a reply; note wakes nobody; decision; task_cancel"),
                Arg("body"),
                Arg("--priority", "urgent interrupts"),
                Arg("--deadline", "e.g. 10m"),
                _ATTACH,
                Arg("--any", "first free @label member", "flag"),
                Arg("--after", "ids to wait for", "list"),
                Arg("--supersedes", "id to replace"),
                Arg("--id", "to cancel"),
                *(Arg(f"--{name}", hidden=True) for name in ("subject", "thread", "parent")),
                *(Arg(f"--{name}", type="flag", hidden=True) for name in ("yes", "if-online")),
            ),
            surfaces=TOOL,
        ),
        Command(
            "team_reply",
            "Reply to a request.",
            (
                Arg("--id"),
                Arg("body"),
                Arg("--kind", "answer (default)|update|clarify|reject|fail|approve|changes"),
                _ATTACH,
            ),
            surfaces=TOOL,
        ),
        Command("team_resolve", "Close a request unanswered.", (Arg("id"), Arg("reason")), surfaces=TOOL),
        Command(
            "team_inbox",
            "List mail, or read one.",
            (
                Arg("--id"),
                Arg("--offset", type="count"),
                *(arg._replace(hidden=True) for arg in (*FILTERS, Arg("--all", type="flag"))),
            ),
            surfaces=TOOL,
        ),
        Command("team_roster", "List teammates.", surfaces=TOOL),
        Command("team_info", "Your open requests.", surfaces=TOOL),
        Command(
            "team_label",
            "Change your labels.",
            (Arg("--add", type="list"), Arg("--remove", type="list")),
            surfaces=TOOL,
        ),
        Command(
            "team_claim",
            "Reserve files before editing.",
            (Arg("--globs", type="list"), Arg("--release", type="flag")),
            surfaces=TOOL,
        ),
        Command("team_land", "Land your edits that no task asked for.", (Arg("body", "what they do"),), surfaces=TOOL),
        Command(
            "team_search",
            "Search your mail and decisions.",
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
