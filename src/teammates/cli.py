"""This is the `team` command: it parses its arguments, hands them to the dispatcher, and prints the output."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

from teammates.commands import parsing
from teammates.commands import run as dispatcher
from teammates.commands.context import Context, Handler, Output, plain
from teammates.commands.handlers import handler_of as common_handler_of
from teammates.commands.spec import Call, Command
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
    if "atexit" in sys.modules or "threading" in sys.modules:
        sys.exit(status)
    os._exit(status)  # nothing can be waiting for the exit, and taking Python apart is a twentieth of a command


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
    """Run one command, and return its exit status."""
    try:
        return _run(argv)
    except BrokenPipeError:
        raise
    except (TeamError, OSError) as failure:
        error = failure if isinstance(failure, TeamError) else TeamError("io", str(failure))
        _report(error, _asks_for_json(argv))
        return error.status


def _asks_for_json(argv: list[str]) -> bool:
    """This does not use the parser, since the error to report may be that the arguments do not parse."""
    options = argv[: argv.index("--")] if "--" in argv else argv
    return "--json" in options


def _run(argv: list[str]) -> int:
    if argv == ["--version"]:
        from importlib.metadata import version

        _write(f"teammates {version('teammates')}\n")
        return 0
    call = parsing.parse(argv)
    if isinstance(call, Call):
        arguments = call.arguments
        ctx = Context("cli", arguments.pop("team"), arguments.pop("as_name"), json=arguments.pop("json"))
        ctx.caller.check_may_run(call)
    else:
        ctx = Context("cli")
    return dispatcher.run(call, ctx, BINDINGS, show=lambda output: _print(output, ctx.json)).status


def _higher_handler_of(command: Command) -> Handler | None:
    from teammates.bridges import handlers as bridges
    from teammates.harnesses import handlers as harnesses
    from teammates.launch import handlers as launch
    from teammates.night import handlers as night
    from teammates.ui import handlers as ui

    for layer in (launch, ui, harnesses, bridges, night):
        handler: Handler | None = layer.handler_of(command)
        if handler:
            return handler
    return None


BINDINGS = (common_handler_of, _higher_handler_of)  # in this order, so that `team tell` imports no higher layer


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
            before = ", " if begun else "["
            _write(before + json_text(plain(item)))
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
