def sell(stock, item, count):
    """Take what has been sold out of the stock."""
    stock[item] -= count
