check: python3 -B -m unittest

members:
  - name: ana
    harness: pi
  - name: bo
    harness: pi
  - name: cy
    harness: pi
    labels: [review]
    systemPrompt: Ask for changes if a new behaviour has no test.
