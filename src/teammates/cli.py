"""The `team` command: parse, call the handler, print."""

import os
import sys

from teammates.commands import parsing
from teammates.commands.context import Context, Output, plain
from teammates.protocol.errors import TeamError
from teammates.text.escaping import json_text, visible

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main() -> None:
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
    if argv == ["--version"]:
        from importlib.metadata import version

        print(f"teammates {version('teammates')}")
        return 0
    try:
        command, arguments, wants_help = parsing.parse(argv)
        if wants_help or command is None:
            from teammates.commands import reference

            print(reference.help_of(command, "cli") if command else reference.overview("cli", everything=bool(argv)))
            return 0
        ctx = Context("cli", arguments.pop("team"), arguments.pop("as_name"), json=arguments.pop("json"))
        try:
            output: Output = command.load()(ctx, **arguments)
            _print(output, ctx.json)
            if output.printed:
                output.printed()
            return output.status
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


def _print(output: Output, as_json: bool) -> None:
    if not isinstance(output.text, str):
        lines = output.text
    elif as_json:
        lines = [json_text(plain(output.value))]
    elif sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        from teammates.ui.colour import paint

        lines = [paint(output.text)]
    else:
        lines = [output.text]
    for line in filter(None, lines) if isinstance(output.text, str) else lines:
        try:
            print(line, flush=True)
        except BrokenPipeError:
            raise
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise TeamError("io", f"The command was carried out, but its output was lost: {error.strerror}.") from None
