"""From a raw table to features.

A *column* is a field of the raw table. The encoder turns a row into *cells*: one float32 for a
scaled number or a category's code, and a few for a date. A basis expands cells into *features*,
which are a first layer's *inputs*, either as they are or summed into a few *curves* for each cell.
"""
