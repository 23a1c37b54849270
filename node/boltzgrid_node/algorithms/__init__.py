"""The built-in algorithms, one to a file, and the registry that holds them beside users' own."""
