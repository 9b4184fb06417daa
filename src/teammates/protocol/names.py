"""Names of members, teams and labels: what is allowed, when two are the same, and which may be a file's."""

from collections.abc import Sequence

from teammates.protocol import limits
from teammates.protocol.errors import Refused

HUMAN = "human"  # the address of the person whose machine this is
GUARD = "guard"  # the sender of notices
EVERYONE = "*"
HERE = ""  # in rows, the id of this machine
ELSEWHERE = "?"  # in rows, some other machine
FAULT_THREAD = "guard/fault"  # of the notices that tell the human of a timer or record that failed
LANDING_THREAD = "guard/landing"  # of the notices that tell the human of trouble with the team's code
BLOCKED_THREAD = "guard/blocked"  # of the notices that tell the human of a blocked member
PERMISSION_THREAD = "permission/asked"  # of a headless agent's questions to the human, whose replies no model reads
FILE_NAME_BYTES = 255
_SEPARATORS = "/\\:"  # On Windows, a colon names a drive, or a stream inside a file.
_PORTS = (port + digit for port in ("com", "lpt") for digit in "0123456789¹²³")
_DEVICES = frozenset(("con", "conin$", "conout$", "prn", "aux", "nul", *_PORTS))


def key_of(name: str) -> str:
    """The form in which names are compared."""
    if name.isascii():
        return name.lower()
    from unicodedata import normalize

    return normalize("NFC", name.casefold())


def checked(name: str, what: str = "name") -> str:
    """The name without surrounding spaces, or a refusal that says what is wrong with it."""
    name = name.strip()
    if len(name) > limits.NAME_CHARS:
        raise Refused("limit", f"A {what} may have {limits.NAME_CHARS} characters; this one has {len(name)}.")
    joined = name.replace("\u200c", "").replace("\u200d", "")  # some scripts need these joiners
    looks_like_syntax = name.startswith((".", "@")) or name == EVERYONE or "/" in name or "," in name
    if not joined or not joined.isprintable() or looks_like_syntax:
        rule = "it cannot be empty or '*', start with '.' or '@', or hold '/', ',' or control characters"
        raise Refused("bad_name", f"{name!r} is not a valid {what}: {rule}.")
    if what == "name" and key_of(name) in (HUMAN, GUARD):
        raise Refused("bad_name", f"The name {name!r} is reserved. Choose another.")
    return name


def split(joined: str) -> list[str]:
    """The items of a list written as `a,b`. No name holds a comma, so rows keep lists this way too."""
    if not joined:
        return []
    return [item for part in joined.split(",") if (item := part.strip())]


def labels_of(labels: Sequence[str]) -> str:
    """Labels in their stored form, each once."""
    labels = [labels] if isinstance(labels, str) else labels
    found = {}
    for text in labels:
        for part in split(text):
            label = checked(part.removeprefix("@"), "label")
            found[key_of(label)] = label
    if len(found) > limits.LABELS:
        raise Refused("limit", f"A member may have {limits.LABELS} labels; these are {len(found)}.")
    return ",".join(found.values())


def numbered(name: str, number: int) -> str:
    """The name with a number, as in `bo-2`. Number 1 is the name itself."""
    suffix = f"-{number}" if number > 1 else ""
    return name[: limits.NAME_CHARS - len(suffix)] + suffix


def pair_thread(one: str, other: str) -> str:
    """The thread that mail between two members is in, unless another is given."""
    return "p2p/" + "__".join(sorted((one, other), key=key_of))


def is_file_name(name: str) -> bool:
    """Whether it is no path and no device on any system. Windows ignores a device's extension, and final dots."""
    is_device = name.partition(".")[0].rstrip().lower() in _DEVICES
    return bool(name.strip(". ")) and not is_device and not any(mark in name for mark in _SEPARATORS)


def file_name_of(name: str) -> str:
    """The name itself if it may be a file's. Else a checksum, which keeps names apart, and then what may stay of it."""
    if is_file_name(name):
        return name
    from binascii import crc32

    kept = "".join("_" if letter in _SEPARATORS else letter for letter in name).rstrip(". ")
    front = f"{crc32(name.encode()):08x}-"
    return front + kept.encode()[len(front) - FILE_NAME_BYTES :].decode(errors="ignore")
