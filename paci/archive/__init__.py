"""The SQL archive: what was seen, what people decided, and what follows from both."""
