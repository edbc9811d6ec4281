"""What sources look like: cut-outs, features, classes and ranking."""
