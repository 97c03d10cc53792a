"""The saved fit: its schema, the upgrades from earlier formats, and saving and loading."""
