"""Reading a table, encoding it and splitting it."""
