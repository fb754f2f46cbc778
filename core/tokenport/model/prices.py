# MOVED
from tokenport.model.listings import _listed_rates  # noqa: F401
