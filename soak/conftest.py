"""The long runs use the same fixtures as the tests."""

pytest_plugins = ["rig.fixtures"]
