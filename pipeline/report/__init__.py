"""The report of a sweep: figures, tables and one page, from its record alone."""
