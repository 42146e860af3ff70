"""One file for each question: its rows, groups, notes and columns. `form/` is what all answers share.

A question is the function that has its file's name. It takes a `FoundRun` and its options, adds notes as it
goes, and returns an `Answer`. `asking.ask` calls it.
"""
