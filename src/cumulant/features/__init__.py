"""Features as linear operators over blocks of rows."""
