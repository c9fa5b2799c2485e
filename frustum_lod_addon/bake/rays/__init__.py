"""Rays cast at the shot: what walls hide, and what shows in mirrors, through glass and as a shadow."""
