"""This is the code that the scripted model writes in the shop. Each edit maps the names of files to their text."""

_CART = '''\
def total(prices):
    """What an order costs, in cents."""
    cents = sum(prices)
{rules}    return cents
'''
_DISCOUNT_RULE = """\
    if cents >= 10_000:
        cents -= cents // 10
"""
_SHIPPING_RULE = """\
    if cents < 2_000:
        cents += 500
"""
_RECEIPT = '''\
def dollars(cents):
    """An amount as a receipt shows it."""
    return f"{amount}"
'''
_STOCK = '''\
def sell(stock, item, count):
    """Take what has been sold out of the stock."""
    if count > stock[item]:
        raise ValueError(f"Only {stock[item]} left")
    stock[item] -= count
'''
_TEST = """\
import unittest

import {module}


class Test(unittest.TestCase):
    def test_{name}(self):
        self.{assertion}
"""


def _test(name, module, assertion):
    return {f"test_{name}.py": _TEST.format(name=name, module=module, assertion=assertion)}


# These two put their rules in the same place, so they conflict.
DISCOUNT = {
    "cart.py": _CART.format(rules=_DISCOUNT_RULE),
    **_test("discount", "cart", "assertEqual(cart.total([10_000]), 9_000)"),
}
SHIPPING = {
    "cart.py": _CART.format(rules=_SHIPPING_RULE),
    **_test("shipping", "cart", "assertEqual(cart.total([1_000]), 1_500)"),
}
BOTH_RULES = {"cart.py": _CART.format(rules=_DISCOUNT_RULE + _SHIPPING_RULE)}

# This passes its own test, and breaks an older one: five dollars become $5.0.
COMMAS = {
    "receipt.py": _RECEIPT.format(amount="${cents / 100:,}"),
    **_test("commas", "receipt", 'assertEqual(receipt.dollars(123_456), "$1,234.56")'),
}
TWO_PLACES = {"receipt.py": _RECEIPT.format(amount="${cents // 100:,}.{cents % 100:02}")}

# This has no test.
STOCK_LIMIT = {"stock.py": _STOCK}
STOCK_TEST = _test("stock_limit", "stock", 'assertRaises(ValueError, stock.sell, {"book": 1}, "book", 2)')
