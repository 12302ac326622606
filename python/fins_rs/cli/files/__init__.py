"""Reads files as people save them. Where one is ambiguous, the error says where and what to do."""
