"""This module says who is logged in."""

import os


def login() -> str:
    """Their login, without what cannot be in a member's name. It may be empty."""
    import pwd

    try:
        found = os.environ.get("LOGNAME") or os.environ.get("USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's user often has no entry
        return ""
    return "".join(letter for letter in found if letter.isalnum() or letter in "_-")
