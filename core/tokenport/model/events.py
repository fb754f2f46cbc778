# MOVED
from tokenport.model.outcomes import CountEvent, Event, FailureEvent, Observer, ReplyEvent  # noqa: F401
