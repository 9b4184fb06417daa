"""The rig's fixtures, and the options that the tests add to pytest."""

import signal

pytest_plugins = ["rig.fixtures"]

# A shell starts a job in the background with Ctrl-C ignored, and the processes of our tests would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--rewrite-tutorial", action="store_true", help="put what its commands print into docs/tutorial.md"
    )
