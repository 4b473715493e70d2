"""Is it worth going on? Interim analysis and stopping rules. Each part rests on those before it.

claim       what a study is to show, how sure it must be, and when it stops
families    the conjugate families, for which there are exact methods
arms/       the final analysis of one arm or two, as a function of the totals still to come
planned     a model before its study has any data
rules/      stopping rules, and where studies end under them
interim/    the chance of success of a study that is under way
boundaries/ the stopping table of a study that is planned
"""
