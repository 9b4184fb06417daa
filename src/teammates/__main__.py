"""The process behind `team` and `python -m teammates`."""

import gc


def main() -> None:
    # What the imports make lives to the end. Searching it for garbage, now and at exit, takes a sixth of a command.
    gc.disable()
    from teammates import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
