# MOVED
from tokenport.catalog.models import first_rerouted  # noqa: F401
