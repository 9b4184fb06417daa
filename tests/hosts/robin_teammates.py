from teammates.harnesses.entry import Harness, on_acp

ROBIN = Harness(
    name="robin",
    program="robin",
    oldest="0.72.0",
    install="npm install -g robin",
    headless=on_acp("robin", "--acp", "--include-directories={attachments}"),
)
