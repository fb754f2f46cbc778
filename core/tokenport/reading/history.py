# MOVED
from tokenport.reading.editing import SourcedRequest as History  # noqa: F401
