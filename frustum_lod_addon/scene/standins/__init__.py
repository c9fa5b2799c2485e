"""Stand-ins: static objects drawn as instances, so that a change of view costs one array write."""
