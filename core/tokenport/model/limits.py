# MOVED
from tokenport.model.listings import DEFAULT_LIMITS, default_limit_advice, served_limits  # noqa: F401
