"""From typed columns to numbers.

The encoder turns a row's *cells* into *features*: one float32 for a scaled number or a category's
code, and a few for a date. A basis expands features into *terms*, which are a first layer's
*inputs*, either as they are or summed into a few *curves* for each feature.
"""
