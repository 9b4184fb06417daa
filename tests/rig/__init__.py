"""The rig is what the tests share beyond demo/: fixtures, network namespaces, terminals and other harnesses."""
