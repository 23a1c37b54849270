"""Readers of users' own files. Each returns plain data in the shape of a TOML scenario."""
