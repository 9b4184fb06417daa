"""The demo: real agents on a scripted model. The tests use the same model, stories and sandbox."""
