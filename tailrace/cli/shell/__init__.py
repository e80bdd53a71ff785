"""`tailrace sql` at a terminal."""
