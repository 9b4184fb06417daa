"""What the tests share: a scripted model, a sandbox, and drivers for real terminals and harnesses."""
