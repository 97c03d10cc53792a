"""From files and tables to a Graph."""
