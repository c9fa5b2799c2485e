"""Long work: other processes, progress, and files that are written whole."""
