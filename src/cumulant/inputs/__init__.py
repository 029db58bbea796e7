"""Checks at the door: what users pass becomes arrays that the layers above can trust."""
