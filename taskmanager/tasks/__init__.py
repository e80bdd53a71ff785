"""A task runs one subtask of one vertex. It owns the channels, watermarks and barriers, so that operators need not."""
