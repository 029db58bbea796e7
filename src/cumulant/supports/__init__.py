"""Maximum entropy on a support that the user states."""
