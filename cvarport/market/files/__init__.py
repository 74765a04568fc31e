"""One reader for every input file: it finds columns by their role, not by vendor."""
