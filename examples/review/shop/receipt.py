def total_line(order):
    return f"Total: ${order['total']:.2f}"
