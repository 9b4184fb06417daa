"""The formats in which harnesses call a model. Each module here speaks one provider's format, with three functions:

- `accepts(path)` says whether a URL's path belongs to this format.
- `parse(body)` makes a `Request` of the JSON that the harness has sent. It raises `Malformed` if a strict provider
  would refuse that, which fails the test.
- `render(reply, request)` returns the content type and the text of the response.
"""

from demo.dialects import anthropic, chat, gemini, responses

DIALECTS = [anthropic, chat, gemini, responses]
