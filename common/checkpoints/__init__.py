"""Checkpoints and savepoints as they are stored. Every later release must open what this one writes."""
