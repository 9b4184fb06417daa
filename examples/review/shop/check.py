import sys

from receipt import total_line

line = total_line({"id": 7, "total": 1999})  # an order for one book, as the API sent it
if line != "Total: $19.99":
    sys.exit(f"FAILED: the receipt says {line!r}")
print("The receipt is right.")
