"""The client: it runs statements against its catalog, and submits jobs to a cluster."""
