"""The measurements of `run.py`. Each suite takes the workspace, and prints a table."""
