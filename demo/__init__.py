"""The demo, which plays the stories in examples/ on real Pi agents and a scripted model.

`python -m demo` runs it. The tests use the same model, stories, sandbox and Pi driver.
"""
