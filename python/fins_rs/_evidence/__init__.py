"""Whether a gap is more than chance, and the tables that hiring rules ask for. All read the tally."""
