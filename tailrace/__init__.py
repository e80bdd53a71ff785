"""tailrace runs Flink SQL and PyFlink programs on a cluster of Python processes."""
