"""The logical plan that every front end builds: a graph of nodes, each an operation on its inputs."""
