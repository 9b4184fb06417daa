"""A name may come from another machine, so as a file's name it must not be a path or a device on any system."""

NAME_BYTES = 255
_SEPARATORS = "/\\:"  # On Windows, a colon names a drive, or a stream inside a file.
_PORTS = (port + digit for port in ("com", "lpt") for digit in "0123456789¹²³")
_DEVICES = frozenset(("con", "conin$", "conout$", "prn", "aux", "nul", *_PORTS))


def is_plain(name: str) -> bool:
    """Windows drops dots and spaces from a name's end, and knows a device whatever its extension."""
    is_device = name.partition(".")[0].rstrip().lower() in _DEVICES
    return bool(name.strip(". ")) and not is_device and not any(mark in name for mark in _SEPARATORS)


def plain(name: str) -> str:
    """The name itself if it is plain. Otherwise a checksum, which keeps names apart, and then what may stay of it."""
    if is_plain(name):
        return name
    from binascii import crc32

    kept = "".join("_" if letter in _SEPARATORS else letter for letter in name).rstrip(". ")
    front = f"{crc32(name.encode()):08x}-"
    return front + kept.encode()[len(front) - NAME_BYTES :].decode(errors="ignore")
