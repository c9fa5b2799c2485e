"""The viewport: `inventory` reads the scene, `decision` chooses, and the `features` present. `updates` runs them."""
