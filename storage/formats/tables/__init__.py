"""Tables of any layout: from cells, to a guess at each column, to runs."""
