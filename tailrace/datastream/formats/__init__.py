"""Formats for a FileSource or a FileSink."""
