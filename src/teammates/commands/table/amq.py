"""These commands start and stop the bridge to AMQ."""

from teammates.commands.spec import Arg, Command, Section

_ROOT = (
    "else PI_AMQ_ROOT, AM_ROOT, the root in .pi/amq-bridge.json, the one that `amq` uses here, the team's last, "
    "or ~/.amq-bridge/mail"
)

SECTION = Section(
    "AMQ",
    (
        Command(
            "amq start",
            "Bridge an AMQ root in the background, so that whoever uses `amq` there is a teammate",
            (Arg("--root", f"the AMQ root; {_ROOT}", metavar="DIR", completes="file"),),
            "team amq start --root .agent-mail",
        ),
        Command(
            "amq stop",
            "Stop the bridge. Mail waits on both sides until it starts again",
            (),
            "team amq stop",
        ),
    ),
)
