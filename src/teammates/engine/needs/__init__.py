"""What the store keeps for "Needs you". The needs themselves are found afresh each time, by `ui/needs.py`."""
