"""The company's OIDC provider, and the checks on what it signs."""
