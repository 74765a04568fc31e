"""From a file's bytes to its sheets of rows, within the limits on size."""
