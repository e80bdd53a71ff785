"""JSON text, for the formats and the functions alike.

`fragments.py` takes columns of it apart, with kernels, so only workers import it. `writer.py` makes columns of it, and
`documents.py` handles one value at a time, for the little that columns cannot do.
"""
