"""The paper's experiments, and each of its claims against what they measure."""

CLAIMS = "claims.json"
