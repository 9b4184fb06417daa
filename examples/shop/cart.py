def total(prices):
    """What an order costs, in cents."""
    return sum(prices)
