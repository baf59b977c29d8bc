"""The source `custom`: users' own data, from its rows to their columns to items."""
