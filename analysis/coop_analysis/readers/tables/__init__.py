"""Tables as people save them. A *field* is the text in one row and column."""
