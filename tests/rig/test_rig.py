"""The other tests are only as good as the rig's record of what happened."""

import pytest
from PIL import Image

from demo.model import Model, call
from demo.pi import PiRpc, command
from rig.pi import PiTui


@pytest.mark.network
def test_a_script_that_runs_out_is_a_fault(sandbox):
    model = Model()
    model.script("bo", call("bash", command="echo $HOME"))
    pi = PiRpc(sandbox, command(sandbox, model, "bo"))
    pi.prompt("Where are you?")
    pi.settled()
    model.close()
    assert model.requests("bo")[1].last_result.strip() == str(sandbox.home)
    assert ["ran out" in fault for fault in model.faults] == [True]


def test_a_terminal_can_be_read_and_drawn(sandbox, model):
    model.script("bo", "**守る** means to guard")
    pi = PiTui(sandbox, command(sandbox, model, "bo"), columns=60, rows=20)
    pi.wait("m1")
    pi.prompt("Translate")
    pi.wait("守る means")
    pi.picture(sandbox.root / "screen.png")
    assert len(Image.open(sandbox.root / "screen.png").getcolors(100_000)) > 10
    assert "守る" in pi.raw_log.read_text(errors="replace")
