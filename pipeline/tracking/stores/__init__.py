"""Where runs are kept: the embedded database, written in bulk, or any store through the client."""
