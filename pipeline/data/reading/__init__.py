"""From a file or a Python object to a `Table`: its cells, before any column is interpreted."""
