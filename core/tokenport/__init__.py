"""Know how full the context window is before you send.

Names are imported on first use, since every pytest run imports this package for its plug-in.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # of what the stars bring in, only the names in `__all__` are public
    from tokenport.context.conversations import *
    from tokenport.context.fitting import FitEvent, FitResult, FittedReply
    from tokenport.context.manager import ContextManager
    from tokenport.context.markers import Action
    from tokenport.context.stores import DirectoryStore, MemoryStore, RedisStore, S3Store, Store
    from tokenport.context.strategies import Offload
    from tokenport.errors import *
    from tokenport.formats import Rendered
    from tokenport.messages import *
    from tokenport.model import Model
    from tokenport.model.outcomes import CountEvent, Event, FailureEvent, ReplyEvent
    from tokenport.model.wrappers import FallbackModel, WrapperModel
    from tokenport.reading import read_request, read_usage
    from tokenport.registry import get_model

    __version__: str

__all__ = [
    "Action",
    "Audio",
    "AuthenticationError",
    "Block",
    "CachePoint",
    "ContextManager",
    "ContextOverflowError",
    "Conversation",
    "CountEvent",
    "DirectoryStore",
    "Document",
    "Event",
    "FailureEvent",
    "FallbackError",
    "FallbackModel",
    "FitEvent",
    "FitResult",
    "FittedReply",
    "Image",
    "InputError",
    "InputTypeError",
    "InvalidRequestError",
    "Json",
    "Limits",
    "Media",
    "MemoryStore",
    "Message",
    "MissingDependencyError",
    "Model",
    "ModelNotFoundError",
    "Note",
    "Offload",
    "Offloaded",
    "Opaque",
    "PluginError",
    "ProviderError",
    "RateLimitError",
    "Reasoning",
    "ReasoningDelta",
    "RedisStore",
    "Rendered",
    "Reply",
    "ReplyEvent",
    "Request",
    "RequestTooLargeError",
    "ResponseSchema",
    "S3Store",
    "Store",
    "StoreError",
    "StreamEvent",
    "Text",
    "TextDelta",
    "Thinking",
    "TokenCount",
    "TokenportError",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolChoice",
    "ToolResult",
    "UnavailableError",
    "UnknownModelWarning",
    "UnsupportedError",
    "Usage",
    "Video",
    "WrapperModel",
    "dumps_conversation",
    "get_model",
    "load_conversation",
    "loads_conversation",
    "read_request",
    "read_usage",
    "save_conversation",
]

# Lowest layer first, so that looking for a name imports no layer above its own.
_MODULES = (
    "errors",
    "messages",
    "formats",
    "reading",
    "model.outcomes",
    "model.wrappers",
    "registry",
    "context.stores",
    "context.conversations",
    "context.markers",
    "context.strategies",
    "context.fitting",
    "context.manager",
)

if not TYPE_CHECKING:  # or type checkers would accept any misspelled name

    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        for module in _MODULES if name in __all__ else ():
            if name in (names := vars(import_module(f"{__name__}.{module}"))):
                return globals().setdefault(name, names[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
