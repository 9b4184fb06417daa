"""This pytest plugin marks as `long` what `scripts/soak` runs, and a whole `scripts/test` leaves out.

Besides `soak/`, those are the slowest repeats of a test: on OpenCode and Gemini CLI, or in the modes swim and broker;
and all cases but one of a test that is marked `long_repeats`. Each of those tests still runs in some other way. The
conformance suites run in every way but a headless OpenCode, which is the slowest to start, and for which Gemini CLI
stands on ACP. Only `scripts/soak` installs SOAK_HARNESSES, so every test on one of those is long.
"""

import pytest

SOAK_HARNESSES = {"copilot", "qwen", "kimi", "vibe", "codebuddy"}
_SLOW_WAYS = {
    "tests/hosts/": {"opencode", "gemini"},
    "tests/net/": {"swim", "broker"},
}
_IN_EVERY_WAY = ("/test_conformance.py", "/test_transports.py")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses among the tests
def pytest_collection_modifyitems(items):
    with_quick_way = {_test_of(item) for item in items if not _is_slow_way(item)}
    has_a_case = set()
    for item in items:
        test = _test_of(item)
        needs_soak = item.nodeid.startswith("soak/") or _is_on_soak_harness(item)
        is_repeat = test in has_a_case and item.get_closest_marker("long_repeats")
        if needs_soak or is_repeat or (_is_slow_way(item) and test in with_quick_way):
            item.add_marker("long")
        elif not item.get_closest_marker("long"):
            has_a_case.add(test)


def _test_of(item):
    return item.nodeid.partition("[")[0]


def _is_on_soak_harness(item):
    params = item.callspec.params if hasattr(item, "callspec") else {}
    route = params.get("route", params.get("harness"))
    return isinstance(route, str) and route.removesuffix("-headless") in SOAK_HARNESSES


def _is_slow_way(item):
    file = item.nodeid.partition("::")[0]
    words = set(item.name.partition("[")[2].rstrip("]").split("-"))
    is_slow = any(file.startswith(folder) and ways & words for folder, ways in _SLOW_WAYS.items())
    return is_slow and ("opencode-headless" in item.name or not file.endswith(_IN_EVERY_WAY))
