"""How results read. Each becomes one `Document`, which is then set as text or as HTML."""
