"""Requests, replies and counts as frozen data, in no provider's spelling. Every other layer speaks these.

The types of these three modules are imported from here:

    blocks   text, media, tool calls and results, reasoning
    request  messages, tools, requests, replies and usage
    facts    a model's limits and traits, and a count

`serialize` stores them, and `caches` remembers what was computed for them.
"""

from tokenport.messages.blocks import *  # noqa: F403
from tokenport.messages.facts import *  # noqa: F403
from tokenport.messages.request import *  # noqa: F403
