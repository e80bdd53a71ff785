"""How elements get from one subtask to the next: channels with credit, routing by key, and the wire between workers."""
