"""Results as files: the saved format, and writing that cannot leave half a file."""
