"""`tailrace cluster start --ray`: an existing Ray cluster places a cluster's parts, and restarts them."""
