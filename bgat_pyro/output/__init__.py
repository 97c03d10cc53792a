"""What a fit leaves on disk: tables, the report and the saved fit."""
