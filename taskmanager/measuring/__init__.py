"""What tasks measure of themselves, at next to no cost for each batch. `sampling.py` sends it on."""
