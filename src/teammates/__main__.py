"""This starts the process behind `team` and `python -m teammates`, as quickly as it can."""

import gc
import os
import sys

from teammates import NEEDS_WSL

_INTERRUPTED = 130


def main() -> None:
    if sys.platform == "win32":
        sys.exit(NEEDS_WSL)
    try:
        _start()
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)


def _start() -> None:
    import _signal as signal  # type: ignore[import-not-found]  # importing `signal` would build three enums

    # Inside an import, KeyboardInterrupt may be swallowed or turned into another error. Nothing needs undoing yet.
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))

    # What the imports make lives to the end. Searching it for garbage, now and at exit, takes a sixth of a command.
    gc.disable()
    from teammates import cli

    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGINT, usual)
    cli.main()


if __name__ == "__main__":
    main()
