"""How an id is shown to a person or a model."""


def short(id):
    return id[-6:]
