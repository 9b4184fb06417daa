"""Each harness has a tool of its own for writing a file. This makes the step that fits the one that has called."""

from demo.script import call, say


def write_files(request, files):
    """A step that gives each of these files its text."""
    return sum((_write(request, path, text) for path, text in files.items()), say(""))


def _write(request, path, text):
    if "write" in request.tools:
        return call("write", path=path, content=text)
    if "Write" in request.tools:  # Claude Code replaces only a file that it has read
        return call("Read", file_path=path) + call("Write", file_path=path, content=text)
    added = "".join(f"+{row}\n" for row in text.splitlines())
    return call("apply_patch", input=f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch")
