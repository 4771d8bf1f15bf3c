"""Features that are learnt from the labels: the scores of linear models of words, of levels and of sparse columns.

The nets learn from cross-fitted scores. A training row's come from a model that saw neither it nor its group, so they
are as good as a new row's will be and no better.
"""
