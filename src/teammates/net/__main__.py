"""`python -m teammates.net ROOT` becomes the link of the team in that folder."""

import gc
import sys


def main(root: str) -> None:
    # What the imports make lives to the end, so searching it for garbage would only delay `team join`.
    gc.disable()
    from teammates.net import process

    gc.freeze()
    gc.enable()
    process.main(root)


if __name__ == "__main__":
    main(sys.argv[1])
