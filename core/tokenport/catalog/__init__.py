"""What is known about models and hosts. The facts are in `data/`, each with its source and date.

`lookup` goes from an id, however it is spelled, to a model's limits, family and traits. `rules_of` says what
that model accepts on a host, in a format.
"""

from tokenport.catalog.ids import host_at, is_self_hosted
from tokenport.catalog.models import *  # noqa: F403
from tokenport.catalog.rulebook import RuleBook, format_tables, load, with_tuples
from tokenport.catalog.rules import *  # noqa: F403
