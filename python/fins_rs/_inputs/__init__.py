"""Decides what each argument means, and hands the core its columns without copying them."""
