"""Which edges are real, and the graphs drawn given ζ."""
