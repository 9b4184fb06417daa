"""`python -m teammates.repo ROOT` becomes the landing queue of the team in that folder."""

import gc
import sys

if __name__ == "__main__":
    gc.disable()  # a proposal waits for these imports, and what they make lives to the end
    from teammates.repo.process import main

    gc.freeze()
    gc.enable()
    main(sys.argv[1])
