# MOVED
from tokenport.catalog.models import first_rerouted as first_rerouted  # noqa: F401
