"""The rig's fixtures, and the options that the tests add to pytest."""

pytest_plugins = ["rig.fixtures"]


def pytest_addoption(parser):
    parser.addoption(
        "--rewrite-tutorial", action="store_true", help="put what its commands print into docs/tutorial.md"
    )
