"""Users' own algorithms: loading them, and checking that they keep the rules."""
