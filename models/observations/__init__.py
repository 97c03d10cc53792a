"""What is observed of ζ besides the edges: labels, edge attributes and features."""
