import base64
import zlib

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teammates.net.addresses import Address
from teammates.net.problem import Problem
from teammates.net.settings import (
    Inviter,
    NetworkSettings,
    configure,
    from_variables,
    new_token,
    read_invite,
    read_inviter,
    write_invite,
)

TOKEN = new_token()
MESH = NetworkSettings("forex", TOKEN, "mesh", seeds=("10.0.0.1:7400", "[fd00::1]:7400"))
INVITE = write_invite(MESH, list(MESH.seeds))
fuzz = settings(derandomize=True, deadline=None, max_examples=300)


def problem(function, *arguments):
    with pytest.raises(Problem) as caught:
        function(*arguments)
    return caught.value


@pytest.mark.parametrize(
    "typed",
    [
        INVITE,
        f" {INVITE}\r\n",
        f"\ufeff“{INVITE}”",
        f"{INVITE[:40]}\n  {INVITE[40:]}",
        f"team join --invite '{INVITE}'",
        f'{{"invite": "{INVITE}"}}',
    ],
)
def test_an_invite_works_as_people_paste_it(typed):
    assert configure(None, "local name", {"invite": typed}) == MESH


def test_every_cut_of_an_invite_is_named_as_one():
    for at in range(1, len(INVITE)):
        assert "cut" in str(problem(read_invite, INVITE[:at]))
        assert "cut" in str(problem(read_invite, INVITE[at:]))


def test_an_invite_of_another_version_is_named():
    assert problem(read_invite, INVITE.replace("team1-", "team2-")).code == "other_version"


def test_options_and_variables_mean_the_same():
    variables = {"TEAM_TOKEN": TOKEN + "\n", "TEAM_MODE": "Mesh", "TEAM_SEEDS": ", ".join(MESH.seeds), "TEAM_URL": ""}
    assert configure(None, "forex", from_variables(variables)) == MESH


def test_a_change_of_mode_keeps_the_rest():
    broker = configure(MESH, "forex", {"url": "https://nats.example:8443"})
    assert (broker.mode, broker.url) == ("broker", "wss://nats.example:8443")
    assert configure(broker, "forex", {"mode": "mesh"}) == msgspec.structs.replace(MESH, url=broker.url)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mode": "ring"}, "broker, mesh or swim"),
        ({"mode": "broker"}, "needs --url"),
        ({"token": "correct horse"}, "never a passphrase"),
        ({"token": "secret", "url": "host"}, "TOKEN@HOST:PORT"),
        ({"seeds": "10.0.0.1:7400"}, "token"),
        ({"seeds": "10.0.0.1", "token": TOKEN}, "HOST:PORT"),
        ({"seeds": "10.0.0.1:0", "token": TOKEN}, "HOST:PORT"),
        ({"listen": "10.0.0.1:70000"}, "HOST:PORT"),
        ({"url": "ftp://ana:secret@host"}, "tls://HOST:PORT"),
        ({"url": "tls://ana:secret,more@host"}, "%2C"),
        ({"url": "host", "creds": "SUsecret"}, "must name a file"),
        ({"url": "host", "tls_key": __file__}, "needs --tls-cert"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    said = str(problem(configure, None, "forex", options))
    assert cause in said
    assert "secret" not in said


def test_a_brokers_files_are_kept_as_whole_paths_and_never_go_to_a_new_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "user.creds").touch()
    saved = configure(None, "forex", {"url": "tls://a,tls://b", "creds": "user.creds"})
    assert saved.creds == str(tmp_path / "user.creds")

    def after_invite(url):
        invite = write_invite(NetworkSettings("forex", TOKEN, "broker", url), [])
        return configure(saved, "forex", {"invite": invite}).creds

    assert (after_invite("tls://b"), after_invite("tls://a,tls://c")) == (saved.creds, "")
    assert configure(saved, "forex", {"creds": ""}).creds == ""


def test_settings_are_saved_for_their_owner_alone(tmp_path):
    path = tmp_path / "net/settings.json"
    assert NetworkSettings.load(path) is None
    MESH.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert NetworkSettings.load(path) == MESH
    path.write_text("{")
    assert str(path) in str(problem(NetworkSettings.load, path))


@fuzz
@given(
    st.dictionaries(st.sampled_from(["team", "token", "mode", "url", "seeds", "listen"]), st.text() | st.integers(0, 9))
)
def test_whatever_an_invite_holds_gives_sound_settings_or_a_problem(options):
    body = msgspec.msgpack.encode({"team": "forex", "token": TOKEN, "mode": "mesh"} | options)
    invite = "team1-" + base64.urlsafe_b64encode(body + zlib.crc32(body).to_bytes(4)).decode()
    try:
        made = configure(None, "forex", {"invite": invite})
    except Problem as error:
        assert str(error).isprintable()
    else:
        assert made.listen == ":0"  # an invite cannot make a machine listen in public
        assert configure(made, "forex", {}) == made


@fuzz
@given(st.text("ab1.:[]-/@ \n", max_size=24) | st.text())
def test_an_address_reads_back_as_itself_or_is_refused(text):
    try:
        address = Address.parse(text)
    except Problem as error:
        assert error.code == "bad_option"
    else:
        assert Address.parse(str(address)) == address
        assert address.host.encode("idna")


def test_an_invite_names_its_machine_after_all_that_an_earlier_release_reads():
    inviter = Inviter("a1" * 16, "b2" * 16)
    invite = write_invite(MESH, list(MESH.seeds), inviter)
    assert invite.startswith(f"{INVITE}.") and read_invite(invite) == read_invite(INVITE)
    assert read_inviter(f"team join --invite '{invite[:-9]}\n{invite[-9:]}' --mine") == inviter
    assert "which machine made it" in str(problem(read_inviter, INVITE))
    for damaged in (invite[:-1], invite[:-20] + "x" + invite[-19:]):
        assert "cut short or changed" in str(problem(read_inviter, damaged))
