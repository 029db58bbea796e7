"""Special functions, compiled kernels and the thread pool."""
