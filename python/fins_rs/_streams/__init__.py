"""Audits of data that arrives in chunks."""
