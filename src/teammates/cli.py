"""The `team` command: parse, call the handler, print."""

import gc
import os
import sys

from teammates.commands import parsing
from teammates.commands.context import Context, Output, plain
from teammates.protocol.errors import TeamError
from teammates.text.escaping import json_text, visible

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main() -> None:
    gc.freeze()  # what imports made lives to the end, and searching it for garbage at exit takes a tenth of a command
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        os._exit(_PIPE_CLOSED)  # Python's own exit would try the pipe again, and complain
    sys.exit(status)


def run(argv: list[str]) -> int:
    as_json = "--json" in (argv[: argv.index("--")] if "--" in argv else argv)
    try:
        command, arguments, wants_help = parsing.parse(argv)
        if wants_help or command is None:
            from teammates.commands import reference

            print(reference.help_of(command, "cli") if command else reference.overview("cli", everything=bool(argv)))
            return 0
        ctx = Context("cli", arguments.pop("team"), arguments.pop("as_name"), json=arguments.pop("json"))
        try:
            return _print(command.load()(ctx, **arguments), ctx.json)
        finally:
            ctx.close()
    except BrokenPipeError:
        raise
    except (TeamError, OSError) as failure:
        error = failure if isinstance(failure, TeamError) else TeamError("io", str(failure))
        if as_json:
            print(json_text({"error": {"code": error.code, "message": error.message, "choices": error.choices}}))
        else:
            print(f"team: {visible(error.message)}", file=sys.stderr)
        return error.status


def _print(output: Output, as_json: bool) -> int:
    if not isinstance(output.text, str):
        for line in output.text:
            print(line, flush=True)
    elif as_json:
        print(json_text(plain(output.value)), flush=True)
    elif output.text and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        from teammates.ui.colour import paint

        print(paint(output.text), flush=True)
    elif output.text:
        print(output.text, flush=True)
    if output.printed:
        output.printed()
    return output.status
