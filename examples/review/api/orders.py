PRICE_CENTS = {"book": 1999, "pen": 250}


def order(number, items):
    return {"id": number, "total": sum(PRICE_CENTS[item] for item in items)}
