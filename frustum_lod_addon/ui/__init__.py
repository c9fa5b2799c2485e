"""Properties, operators, panels and the overlay."""
