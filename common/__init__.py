"""What the client, the job manager and the task managers share."""
