"""What is known about models and hosts. The facts are in `data/`, each with its source and date.

`lookup` goes from an id, however it is spelled, to a model's limits, family and traits. `rules_of` says what
that model accepts on a host, in a format.
"""

from tokenport.catalog.ids import host_at, is_self_hosted
from tokenport.catalog.models import (
    adapter_for,
    first_rerouted,
    hosted_models,
    known_models,
    life_notes,
    lookup,
    makers_window,
    provenance,
    suggest,
)
from tokenport.catalog.rulebook import RuleBook, format_tables, load, with_tuples
from tokenport.catalog.rules import (
    Alphabet,
    FileRules,
    FormatRules,
    Rules,
    built_in_formats,
    caps_of,
    format_rules,
    rules_of,
)
