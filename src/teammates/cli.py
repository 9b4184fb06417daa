"""The `team` command: parse, call the handler, print."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

from teammates.commands import parsing
from teammates.commands.context import Context, Output, plain
from teammates.protocol.errors import TeamError
from teammates.text.escaping import json_text, visible

_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _Unfinished(TeamError):
    """Standard output is broken, or holds half a value. So this goes to standard error, even under --json."""


def main() -> None:
    _fill_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        os._exit(_PIPE_CLOSED)  # Python's own exit would try the pipe again, and complain
    for stream in (sys.stdout, sys.stderr):
        _drop_unwritable(stream)
    sys.exit(status)


def _fill_closed_streams() -> None:
    """The next file to be opened would take a closed stream's number, and be read or written in its place."""
    if sys.stdin is None:
        sys.stdin = _stand_in(os.O_RDONLY, "r")
    if sys.stdout is None:
        sys.stdout = _stand_in(os.O_RDONLY, "w")  # writing must still fail, or mail would count as seen
    if sys.stderr is None:
        sys.stderr = _stand_in(os.O_WRONLY, "w")


def _stand_in(flags: int, mode: str) -> Any:
    fd = os.open(os.devnull, flags)  # the lowest free number
    os.set_inheritable(fd, True)
    return open(fd, mode, encoding="utf-8")


def _drop_unwritable(stream: TextIO) -> None:
    """What cannot be written has been reported. Python's own exit would try again, and change the status."""
    try:
        if not stream.closed:
            stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def run(argv: list[str]) -> int:
    try:
        return _run(argv)
    except BrokenPipeError:
        raise
    except (TeamError, OSError) as failure:
        error = failure if isinstance(failure, TeamError) else TeamError("io", str(failure))
        _report(error, as_json="--json" in (argv[: argv.index("--")] if "--" in argv else argv))
        return error.status


def _run(argv: list[str]) -> int:
    if argv == ["--version"]:
        from importlib.metadata import version

        _write(f"teammates {version('teammates')}\n")
        return 0
    command, arguments, wants_help = parsing.parse(argv)
    if wants_help or command is None:
        from teammates.commands import reference

        text = reference.help_of(command, "cli") if command else reference.overview("cli", everything=bool(argv))
        _write(f"{text}\n")
        return 0
    ctx = Context("cli", arguments.pop("team"), arguments.pop("as_name"), json=arguments.pop("json"))
    try:
        output: Output = command.load()(ctx, **arguments)
        _print(output, ctx.json)
        output.printed()
        return output.status
    finally:
        ctx.close()


def _report(error: TeamError, as_json: bool) -> None:
    if as_json and not isinstance(error, _Unfinished):
        with suppress(_Unfinished):
            value = {"error": {"code": error.code, "message": error.message, "choices": error.choices}}
            _write(f"{json_text(value)}\n")
            return
    with suppress(OSError):
        print(f"team: {visible(error.message)}", file=sys.stderr)


def _print(output: Output, as_json: bool) -> None:
    if as_json and isinstance(output.value, Iterator):
        _print_array(output.value)
    elif not isinstance(output.text, str):
        for line in output.text:
            _write(f"{line}\n")
    elif as_json:
        _write(f"{json_text(plain(output.value))}\n")
    elif output.text and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        from teammates.ui.colour import paint

        _write(f"{paint(output.text)}\n")
    elif output.text:
        _write(f"{output.text}\n")


def _print_array(items: Iterator[Any]) -> None:
    """One item at a time. After a failure the array is left open, so that a part cannot pass for the whole."""
    begun = False
    try:
        for item in items:
            _write((", " if begun else "[") + json_text(plain(item)))
            begun = True
    except TeamError as error:
        if begun:
            raise _Unfinished(error.code, error.message) from error
        raise
    _write("]\n" if begun else "[]\n")


def _write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _Unfinished("io", f"The command was carried out, but its output was lost: {error.strerror}.") from None
