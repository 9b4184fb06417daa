"""Another package adds a harness to the catalog. Here it is `robin_teammates.py`, and Robin is Gemini CLI renamed."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from demo import harnesses
from demo.model import DONE
from demo.sandbox import ROOT, harness
from rig.agents import Agent, reply

pytestmark = pytest.mark.network

EXAMPLE = Path(__file__).with_name("robin_teammates.py").read_text()
PYPROJECT = """\
[project.entry-points."teammates.harnesses"]
robin = "robin_teammates:ROBIN"
"""


def install(sandbox, package, code, entry_points):
    """Lay out a package of one module as an installer does, in a folder that is on the sandbox's import path."""
    site = sandbox.folder("site")
    sandbox.env["PYTHONPATH"] = str(site)
    (site / f"{package}.py").write_text(code)
    info = sandbox.folder(f"site/{package}-1.0.dist-info")
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = [f"{name} = {value}\n" for name, value in entry_points.items()]
    (info / "entry_points.txt").write_text("".join(["[teammates.harnesses]\n", *lines]))


@pytest.fixture
def robin(sandbox):
    entry_points = tomllib.loads(PYPROJECT)["project"]["entry-points"]["teammates.harnesses"]
    install(sandbox, "robin_teammates", EXAMPLE, entry_points)
    (sandbox.folder("bin") / "robin").symlink_to(harness("gemini"))
    sandbox.env["PATH"] = f"{sandbox.root / 'bin'}:{sandbox.env['PATH']}"


def refusal(sandbox, *words, status=1):
    return sandbox.team("run", *words, status=status)["error"]["message"]


def test_the_manual_shows_the_package_that_is_tested():
    page = (ROOT / "docs/harnesses.md").read_text()
    assert EXAMPLE in page
    assert PYPROJECT in page


@pytest.mark.long
def test_an_outside_harness_answers_mail_although_another_package_is_broken(agents, sandbox, model, robin):
    install(sandbox, "broken", "raise SystemExit('no')", {"wren": "broken:WREN"})
    folder = sandbox.folder("bo")
    env = harnesses.gemini(sandbox, model, "bo", folder)
    harnesses.trust_in_gemini(sandbox, folder)
    sandbox.spawn(["team", "run", "robin", "--headless", "--team", agents.name], cwd=folder, env=env)
    agents.event("online", "bo")
    model.script("bo", reply("Robin here"), DONE)
    ana = agents.member("ana")
    assert ana.wait(ana.ask("bo", "Who is there?").id, 60).body == "Robin here"
    assert agents.team.profile("bo").harness == "robin"
    assert "opencode, pi, qwen, robin, vibe, wren." in refusal(sandbox, "cloud", status=2)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import nothing_here", "No module named 'nothing_here'"),
        ("raise SystemExit(0)", "raised SystemExit(0)"),
        ("", "has no attribute 'WREN'"),
        ("WREN = 7", "must be a Harness"),
        ("WREN = Harness('lark', 'wren', headless=on_acp('wren'))", "has another name, 'lark'"),
        ("WREN = Harness('wren', 'wren', oldest='v1', headless=on_acp('wren'))", "`oldest` must be a version"),
        ("WREN = Harness('wren', 'wren')", "neither `interactive` nor `headless`"),
        ("WREN = Harness('wren', 'wren', headless=['wren', '--acp'])", "must be functions"),
    ],
)
def test_a_broken_entry_is_refused_with_its_package_and_its_mistake(sandbox, code, said):
    install(sandbox, "broken", f"from teammates.harnesses.entry import *\n{code}", {"wren": "broken:WREN"})
    message = refusal(sandbox, "wren", "--headless")
    assert message.startswith("The harness wren from broken cannot be used: ")
    assert said in message
    assert not sandbox.team_home.exists()


@pytest.mark.parametrize(
    ("start", "said"),
    [
        ("lambda *_: 1 / 0", "raised ZeroDivisionError"),
        ("lambda: None", "raised TypeError"),
        ("lambda *_: None", "must return a Launch"),
        ("lambda *_: Launch([])", "must return a Launch"),
        ("lambda *_: Launch(['true'], {'A': 1})", "must return a Launch"),
        ("lambda *_: Launch(['nonesuch'])", "nonesuch cannot be run"),
    ],
)
def test_a_broken_start_function_is_refused_with_its_mistake(sandbox, start, said):
    code = f"from teammates.harnesses.entry import *\nWREN = Harness('wren', 'git', headless={start})"
    install(sandbox, "broken", code, {"wren": "broken:WREN"})
    assert said in refusal(sandbox, "wren", "--headless")
    assert sandbox.team("roster") == []


def install_wren(sandbox, *command):
    code = f"from teammates.harnesses.entry import *\nWREN = Harness('wren', 'git', headless=on_acp(*{command!r}))"
    install(sandbox, "wren", code, {"wren": "wren:WREN"})


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["nonesuch", "--acp"], "nonesuch is not installed, or not on the PATH."),
        (["sh", "-c", "exit 7"], "sh ended before it had answered, with status 7."),
        (["sh", "-c", "read greeting; exit 7"], "sh ended before it had answered, with status 7."),
    ],
)
def test_an_agent_on_acp_that_does_not_start_is_named_and_leaves_no_member(sandbox, command, said):
    install_wren(sandbox, *command)
    done = sandbox.run(["team", "run", "wren", "--headless"])
    assert (done.returncode, done.stderr) == (1, f"team: {said}\n")
    assert sandbox.team("roster") == []


def test_a_failed_start_keeps_a_member_that_was_on_the_team_before(sandbox):
    install_wren(sandbox, "nonesuch")
    sandbox.team("join", "--as", "bo")
    assert sandbox.run(["team", "run", "wren", "--headless", "--as", "BO"]).returncode == 1
    assert [member["name"].lower() for member in sandbox.team("roster")] == ["bo"]


@pytest.mark.long_repeats
@pytest.mark.parametrize("verb", ["ask", "tell"])
def test_a_failed_start_keeps_a_member_for_which_mail_has_come(sandbox, verb):
    install_wren(sandbox, "team", verb, "bo", "Welcome", "--as", "ana")  # it sends the mail, and ends
    assert sandbox.run(["team", "run", "wren", "--headless", "--as", "bo"]).returncode == 1
    assert [message["body"] for message in sandbox.team("inbox", "--as", "bo")] == ["Welcome"]


def install_malformed(sandbox, content):
    install(sandbox, "garbled", "", {})
    (sandbox.root / "site/garbled-1.0.dist-info/entry_points.txt").write_bytes(content)


@pytest.mark.parametrize("content", [b"[console_scripts]\nnonsense\n", b"\xff\xfe"], ids=["no value", "not text"])
def test_a_malformed_list_of_entry_points_is_named_in_one_line(sandbox, robin, content):
    install_malformed(sandbox, content)
    said = "The entry_points.txt of garbled is malformed, so any harness that it adds is left out."
    assert refusal(sandbox, "wren", status=2).endswith(f"qwen, robin, vibe. {said}")
    doctor = sandbox.run([sys.executable, "-m", "teammates", "doctor"], env={"PATH": str(sandbox.folder("empty"))})
    assert (doctor.stdout.count(said), doctor.stderr) == (1, "")


@pytest.mark.long
def test_a_built_in_harness_has_its_tools_in_spite_of_a_malformed_list_of_entry_points(agents, sandbox, model):
    """The libraries for ACP and MCP search for entry points too, and OpenCode passes its variables on to the tools."""
    install_malformed(sandbox, b"[console_scripts]\nnonsense\n")
    Agent(agents, "opencode-headless")
    model.script("bo", reply("Here"), DONE)
    ana = agents.member("ana")
    assert ana.wait(ana.ask("bo", "Who is there?").id, 60).body == "Here"


def test_a_name_that_is_taken_is_reported_and_replaces_nothing(sandbox, robin):
    install(sandbox, "rival", EXAMPLE, {"robin": "rival:ROBIN", "codex": "rival:ROBIN"})
    assert "robin from rival and robin_teammates cannot be used: more than one" in refusal(sandbox, "robin")
    assert "A headless Codex cannot take" in refusal(sandbox, "codex", "--headless", "--", "--acp", status=2)
    doctor = [sys.executable, "-m", "teammates", "doctor", "--json"]
    findings = json.dumps(json.loads(sandbox.run(doctor, env={"PATH": str(sandbox.folder("empty"))}).stdout))
    assert "codex from rival cannot be used: a built-in harness has that name" in findings
    assert "robin from rival and robin_teammates" in findings
    assert "pi is not installed" in findings


def test_finding_a_built_in_harness_searches_no_packages(sandbox):
    code = "import sys, teammates.launch.run as run; run.catalog.harness_of('pi'); print(*sys.modules)"
    modules = sandbox.run([sys.executable, "-c", code]).stdout.split()
    assert "teammates.harnesses.built_in" in modules
    assert "importlib.metadata" not in modules


def test_a_harness_that_needs_a_screen_is_refused_as_headless(sandbox):
    install(
        sandbox, "robin_teammates", EXAMPLE.replace("headless=", "interactive="), {"robin": "robin_teammates:ROBIN"}
    )
    assert "robin can be a member only without --headless" in refusal(sandbox, "robin", "--headless", status=2)
