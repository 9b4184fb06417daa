-- Claims are looked up whatever their case and Unicode form. store/migrating.py supplies key_of.

UPDATE claim SET head = key_of(head), tail = key_of(tail);
