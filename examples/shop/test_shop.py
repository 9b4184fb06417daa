import unittest

from cart import total
from receipt import dollars
from stock import sell


class Shop(unittest.TestCase):
    def test_prices_add_up(self):
        self.assertEqual(total([1999, 500]), 2499)

    def test_an_amount_has_two_decimal_places(self):
        self.assertEqual(dollars(500), "$5.00")

    def test_a_sale_lowers_the_stock(self):
        stock = {"book": 3}
        sell(stock, "book", 2)
        self.assertEqual(stock, {"book": 1})
