"""These commands send and read mail."""

from teammates.commands.spec import CLI, SLASH, Arg, Command, Section
from teammates.protocol.kinds import NOTES, PRIORITIES, REPLIES, WORK
from teammates.protocol.states import STATES

TO = Arg("to", "bo, bo,cy, @label, * or human", completes="address")
TEXT = Arg("text", "the message, or - to read it from standard input", "text")
ATTACH = Arg("--attach", "send a copy of a file; may repeat", "list", metavar="FILE", completes="file")
LIMIT = Arg("--limit", "show at most this many", "count", metavar="N")
SINCE = Arg("--since", "only since 12h ago, 30d ago or an ISO time", metavar="TIME")
TIMEOUT = Arg("--timeout", "give up after this long, with exit status 4", "number", metavar="SECONDS")
FILTERS = (
    Arg("--from", "only from this member", metavar="NAME", completes="member", into="sender"),
    Arg("--kind", "only this kind", completes="kind"),
    Arg("--thread", "only this thread"),
    Arg("--state", "only in this state", choices=STATES, metavar="STATE"),
    Arg("--actionable", "only requests that are open", "flag"),
    LIMIT,
)
_KEY = Arg("--id", "make it safe to repeat: the same message with the same key is sent only once", metavar="KEY")
_SENDING = (
    Arg("--subject", "a title"),
    Arg("--thread", "a thread other than the pair's own"),
    Arg("--priority", "urgent reaches a busy model at its next step", choices=PRIORITIES),
    Arg("--supersedes", "end an earlier message, and replace it with this", metavar="ID", completes="asked"),
    ATTACH,
    _KEY,
    Arg("--if-online", "refuse, rather than queue, if a recipient is offline", "flag"),
    Arg("--yes", "confirm waking more than five members", "flag"),
)
_ASKING = (
    *_SENDING,
    Arg("--parent", "the request that this is a part of", metavar="ID", completes="pending"),
    Arg("--deadline", "time it out after 90s or 10m, or at an ISO time", metavar="TIME"),
    Arg("--limit", "stop it and time it out after this much work on it, such as 30m", metavar="TIME"),
    Arg("--any", "give it to the first free member of the @label", "flag"),
    Arg("--after", "defer it until that request is answered; may repeat", "list", metavar="ID", completes="asked"),
)
_ASK_KIND = Arg("--kind", "question (the default), task or review", completes="kind", kinds=WORK)
_ALL = Arg("--all", "every one", "flag")

SECTION = Section(
    "Mail",
    (
        Command(
            "ask",
            "Ask a question, or hand over a task",
            (
                TO,
                TEXT,
                _ASK_KIND,
                *_ASKING,
                Arg("--wait", "wait this long for the answer, as `team wait` does", "number", metavar="SECONDS"),
            ),
            "team ask bo - --kind task --wait 600 < task.md",
            sends=True,
            picks=("ambiguous_recipient",),
        ),
        Command(
            "tell",
            "Send a note, a decision or an fyi, which needs no reply",
            (TO, TEXT, Arg("--kind", "note (the default), decision or fyi", completes="kind", kinds=NOTES), *_SENDING),
            "team tell @web 'The API now listens on 8080'",
            sends=True,
            picks=("ambiguous_recipient",),
        ),
        Command(
            "send",
            "Send any kind of message",
            (
                TEXT,
                TO._replace(name="--to"),
                Arg("--kind", "if you give none, you are asked", completes="kind"),
                *_ASKING,
            ),
            "/team send --to bo --kind review Please check the parser",
            SLASH,
            sends=True,
            picks=("kind_needed", "ambiguous_recipient", "ambiguous_reply"),
        ),
        Command(
            "reply",
            "Answer a request, ask back, or report progress",
            (
                Arg("id", "may be left out if only one request is pending", optional=True, completes="pending"),
                TEXT,
                Arg(
                    "--kind",
                    "answer (the default), update, clarify, reject or fail; to a review, approve or changes",
                    completes="kind",
                    kinds=REPLIES,
                ),
                ATTACH,
                _KEY._replace(into="key"),
            ),
            "team reply 4b5a67 - < result.md",
            sends=True,
            picks=("ambiguous_reply",),
        ),
        Command(
            "resolve",
            "Close a request without answering it",
            (Arg("id", "the request", completes="pending"), Arg("reason", "what its asker is told", "text")),
            "team resolve 4b5a67 'Already fixed on main'",
        ),
        Command(
            "cancel",
            "Call off a request",
            (Arg("id", "the request", completes="asked"),),
            "team cancel 4b5a67",
        ),
        Command(
            "retry",
            "Revive a request that is dead, failed, unanswered or timed out",
            (Arg("id", "the request", optional=True, completes="message"), _ALL._replace(help="every dead letter")),
            "team retry --all",
        ),
        Command(
            "allow",
            "Let held mail through, or give a worker the permission that it asks for",
            (
                Arg("id", "the message", optional=True, completes="held"),
                _ALL._replace(help="all held mail, but no permission"),
            ),
            "team allow --all",
        ),
        Command(
            "recv",
            "Wait for your next delivery, and print it",
            (TIMEOUT, Arg("--notes", "let notes wake it too", "flag")),
            "team recv --as bo --timeout 600",
            CLI,
        ),
        Command(
            "wait",
            "Wait until a request ends, or its worker asks back",
            (Arg("id", "the request", completes="asked"), TIMEOUT),
            "team wait 4b5a67 --timeout 600",
            CLI,
        ),
        Command(
            "inbox",
            "Show your unread and open mail, by thread",
            (
                *FILTERS,
                _ALL._replace(help="also what is read or closed"),
                Arg("--mark-read", "mark what is listed as seen; requests stay open", "flag"),
            ),
            "team inbox --from bo --actionable",
        ),
        Command("pending", "List the open requests to you", (LIMIT,), "team pending --as bo"),
        Command(
            "show",
            "Show one message whole, with its receipts",
            (Arg("id", "the message", completes="message"),),
            "team show 4b5a67",
        ),
        Command(
            "tasks",
            "Show the tree of open requests, and the last that ended",
            (LIMIT, SINCE, Arg("--mine", "only those to or from you", "flag")),
            "team tasks --since 12h",
        ),
        Command("history", "List the team's latest messages", (LIMIT, SINCE), "team history --since 2h"),
        Command(
            "events",
            "Print the event log as JSON lines",
            (Arg("--follow", "keep printing what happens", "flag"), SINCE),
            "team events --follow --since 10m",
            CLI,
        ),
    ),
)
