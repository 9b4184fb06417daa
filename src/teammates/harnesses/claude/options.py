"""This module reads the options that a user has given to Claude Code, as `--name VALUE` or `--name=VALUE`."""


def take(args: list[str], option: str) -> tuple[str | None, list[str]]:
    """The option's last value, which is the one that counts, and the words that are left without the option."""
    value = None
    rest = []
    words = iter(args)
    for word in words:
        if word == "--":  # only a prompt follows
            rest += [word, *words]
        elif word == option:
            value = next(words, "")
        elif word.startswith(f"{option}="):
            value = word.removeprefix(f"{option}=")
        else:
            rest.append(word)
    return value, rest
