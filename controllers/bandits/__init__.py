"""Policies that choose one arm and see its reward.

`controller.py` turns a request into an offer (`actions.py`), from which a policy picks. Policies
for plain arms, which have only names, build on `finite.py`. Those for arms with features, paths and
boxes build on `linear.py`. In formulas, n is an arm's number of rewards, and t that of all arms
together.
"""
