"""Turns whatever people hand over into a `Request`, and gives a fitted history back in their own form.

- `inputs.py` has the entry points, and reads a body's settings, a system prompt and tools.
- `classify.py` says what a JSON value is, and finds a request inside its envelope.
- `detection.py` says which wire format a body, a message or a tool is written in.
- `lists.py` reads a list of messages, starting where it differs from the last time.
- `frameworks.py`, `langchain.py` and `pydantic_ai.py` read agent frameworks' own messages.
- `editing.py` writes a fit's changes back into the caller's messages.
- `usage.py` reads the usage that a provider or a framework reported.
"""

from tokenport.reading.editing import SourcedRequest
from tokenport.reading.inputs import as_request, read_history, read_request
from tokenport.reading.usage import read_usage
