"""From flattened data to candidates, and how likely each is to be real."""
