"""Offline counting.

A model's `Family` (family.py, families/) lists each part of a request on a `Tally`: texts, named constants
and known figures. The `Estimator` then prices the tallies, with a tokenizer from text/. Families measure
files with media/, and fall back on allowances.py for what they have no rule for.

Two families wrap another: templates.py counts with a model's own files, and calibration.py by a user's own
recordings. regression.py learns the constants, both of a calibration and of the built-in families.
"""
