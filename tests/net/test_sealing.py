import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teammates.net import sealing
from teammates.net.envelopes import PACKET_BYTES_MAX, PIECE_BYTES_MAX, VERSION, Credential, Echo, Envelope, Piece
from teammates.net.keys import MachineKeys, Secrets
from teammates.net.sealing import BadPacket, OtherVersion, Sealer
from teammates.net.settings import new_token

SECRETS = Secrets(new_token(), "forex")
ENVELOPE = Envelope("store", 1.5, None, (3, 0), 4, Piece(0, 1, 0, 11, b"secret body"))
fuzz = settings(derandomize=True, deadline=None, max_examples=300)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=8) | st.binary(),
    lambda inner: st.lists(inner, max_size=7),
)


def machine(*met, secrets=SECRETS, identity=None, **credential):
    identity = identity or MachineKeys.new()
    credential = Credential(**{"machine": identity.machine, "name": "laptop", "store": "store", "run": 1} | credential)
    sealer = Sealer(secrets, identity, credential)
    sealer.id, sealer.identity = credential.machine, identity
    for other in met:
        sealer.open(other.hello)
    return sealer


BO = machine()
CY = machine(BO)
ANA = machine(BO, CY)
PACKET = ANA.seal(BO.id, ENVELOPE)


def test_an_envelope_opens_for_its_recipient_and_shows_nothing():
    assert BO.open(PACKET) == (Credential(ANA.id, "laptop", "store", 1), ENVELOPE)
    assert b"secret" not in PACKET
    assert b"laptop" not in PACKET


def test_the_largest_envelope_fits_a_packet():
    piece = Piece(1, 2**62, 2**62, 2**23, bytes(PIECE_BYTES_MAX))
    envelope = Envelope("s" * 64, 1e9, Echo(2**62, 1e9, 1e9), (2**62, 2**62), 2**62, piece)
    sender = machine(BO, identity=CY.identity.descendant(), family=CY.id, name="n" * 40, store="s" * 64, run=2**62)
    assert BO.open(sender.seal(BO.id, envelope))[1] == envelope


@pytest.mark.parametrize(
    ("reader", "packet"),
    [
        pytest.param(CY, PACKET, id="a third member reads"),
        pytest.param(ANA, PACKET, id="reflected"),
        pytest.param(BO, CY.hello + PACKET[len(ANA.hello) :], id="under another's credential"),
        pytest.param(BO, ANA.hello + CY.seal(BO.id, ENVELOPE)[len(CY.hello) :], id="a false sender"),
        pytest.param(
            BO, machine(identity=ANA.identity, store="new").hello + PACKET[len(ANA.hello) :], id="a newer credential"
        ),
        pytest.param(BO, machine(machine=ANA.id).hello, id="another's id"),
        pytest.param(BO, machine(name="\x1b[2J").hello, id="a hostile name"),
        pytest.param(BO, machine(secrets=Secrets(new_token(), "forex")).hello, id="another token"),
        pytest.param(BO, PACKET + bytes(PACKET_BYTES_MAX), id="oversized"),
    ],
)
def test_what_is_not_sealed_by_its_sender_for_its_reader_is_refused(reader, packet):
    with pytest.raises(BadPacket):
        reader.open(packet)


def test_another_version_is_named(monkeypatch):
    monkeypatch.setattr(sealing, "VERSION", VERSION + 1)
    with pytest.raises(OtherVersion, match=str(VERSION)) as caught:
        BO.open(PACKET)
    assert (caught.value.credential.machine, caught.value.credential.name) == (ANA.id, "laptop")


def test_a_copy_of_a_copy_proves_the_first_machine_as_its_family():
    copy = ANA.identity.descendant().descendant()
    credential, _ = BO.open(machine(identity=copy, family=copy.family).hello)
    assert (credential.machine, credential.family) == (copy.machine, ANA.id)
    assert BO.open(PACKET)[0].family == ANA.id != copy.machine


def test_a_family_without_its_proof_is_refused(monkeypatch):
    packets = [machine(family=ANA.id).hello, machine(identity=CY.identity.descendant(), family=ANA.id).hello]
    monkeypatch.setattr(MachineKeys, "family_proof", ANA.identity.descendant().family_proof)  # Another machine's.
    for packet in (*packets, machine(family=ANA.id).hello):
        with pytest.raises(BadPacket):
            BO.open(packet)


def test_every_cut_and_every_changed_byte_is_refused():
    changed = [PACKET[:at] + bytes([PACKET[at] ^ 1]) + PACKET[at + 1 :] for at in range(len(PACKET))]
    for packet in changed + [PACKET[:at] for at in range(len(PACKET)) if at != len(ANA.hello)]:
        with pytest.raises(BadPacket):
            BO.open(packet)


@fuzz
@given(st.sampled_from([b"", b"TEAM\x01", ANA.hello[:5], ANA.hello]), st.binary(min_size=1))
def test_noise_is_refused(start, noise):
    with pytest.raises(BadPacket):
        BO.open(start + noise)


@fuzz
@given(st.integers(0, 6), values)
def test_a_members_envelope_with_any_value_in_it_is_refused_or_in_bounds(index, value):
    fields = list(msgspec.structs.astuple(ENVELOPE))
    fields[index] = value
    try:
        _, envelope = BO.open(ANA.seal(BO.id, fields))
    except BadPacket:
        return
    assert 0 <= envelope.stamp <= 1e12
    assert all(0 <= number < 2**63 for number in (*envelope.cursors, envelope.mail_end))


def test_a_machine_keeps_its_key_and_counts_its_runs(tmp_path):
    first, second = (MachineKeys.next_run(tmp_path / "machine.json") for _ in range(2))
    assert first.machine == second.machine
    assert first.run < second.run
    assert (tmp_path / "machine.json").stat().st_mode & 0o777 == 0o600
