# MOVED
from tokenport.model.wrappers import Attempts, FallbackModel, candidates  # noqa: F401
