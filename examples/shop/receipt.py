def dollars(cents):
    """An amount as a receipt shows it."""
    return f"${cents // 100}.{cents % 100:02}"
