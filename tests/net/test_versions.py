"""This version meets the last release."""

from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from rig.released import upgrade
from teammates.net.envelopes import VERSION, Credential
from teammates.net.versions import FORGET_SECONDS, Versions


def test_the_machine_to_upgrade_is_named_until_it_is_upgraded_and_then_the_mail_flows(cluster, released):
    first, second, newcomer = (cluster.machine() for _ in range(3))
    for machine, name in ((first, "ana"), (second, "bo")):
        machine.env |= released
        cluster.join(machine)
        machine.team("join", "--as", name)
    until(lambda: "bo" in [it["name"] for it in first.team("roster")])
    (old,) = first.team("net", "status")["machines"]
    advice = f"upgrade teammates on {old['name']}"

    first.team("net", "stop")
    first.team("tell", "bo", "from before the upgrade", "--as", "ana")
    upgrade(first)
    assert advice in first.run(["team", "net", "start"]).stdout
    until(lambda: [it.level for it in first.findings()] == ["fault"], first.findings)
    (problem,) = first.problems()
    assert (problem.endswith(advice), old["id"][:8] in problem) == (True, True)
    second.team("tell", "ana", "from the release", "--as", "bo")

    invite = second.team("invite")["invite"]
    if cluster.mode == "mesh":  # In the other modes an invite leads to the upgraded machine too.
        error = newcomer.team("join", "--invite", invite, status=3)["error"]
        assert (error["code"], old["id"][:8] in error["message"]) == ("other_version", True)
    else:
        joined = newcomer.run(["team", "join", "--invite", invite])
        named = f"({old['id'][:8]}) has an older release"
        until(lambda: named in joined.stderr or named in str(newcomer.problems()))

    second.team("net", "stop")
    upgrade(second)
    second.team("net", "start")
    for machine, name, body in ((first, "ana", "from the release"), (second, "bo", "from before the upgrade")):
        assert body in machine.team("recv", "--notes", "--as", name, "--timeout", SOON)["text"]
    assert not [it for it in first.problems() if "release" in it]


def test_a_packet_from_before_an_upgrade_changes_nothing():
    versions, id = Versions(stored=True), "0" * 32
    versions.heard(Credential(id, "box", "store", 1), 1, 0)
    assert list(versions.mismatches(1e6)) == [id]
    versions.heard(Credential(id, "box", "store", 2), VERSION, 0)
    versions.heard(Credential(id, "box", "store", 1), 1, 0)
    assert not versions.mismatches(0)


def test_a_machine_that_called_once_is_forgotten():
    versions = Versions(stored=False)
    versions.heard(Credential("0" * 32, "box", "store", 1), 1, 0)
    assert versions.mismatches(1)
    assert not versions.mismatches(FORGET_SECONDS)
