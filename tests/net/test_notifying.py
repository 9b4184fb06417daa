"""The link announces the needs that it hears of."""

from demo.sandbox import until
from rig.machines import Cluster
from views.scenes import Scene


def test_a_member_that_is_blocked_on_another_machine_runs_the_command_here():
    with Cluster("mesh") as cluster:
        laptop, box = cluster.machine(), cluster.machine()
        told = laptop.root / "told"
        laptop.env["TEAM_NOTIFY"] = f'echo "$TEAM_TEXT" >> {told}'
        cluster.join(laptop), cluster.join(box)
        scene = Scene(box.team_home, "forex")
        with scene.team:
            scene.team.engine.starts_link = False
            bo = scene.agent("bo")
            laptop.knows("bo")
            bo.blocked("waits at a dialog")
            until(lambda: told.exists() and told.read_text(), laptop.log)
            assert told.read_text() == "Team forex · blocked · bo · waits at a dialog\n"
            assert laptop.team("report")["needs_human"][0]["fix"].startswith("see to it on ")
