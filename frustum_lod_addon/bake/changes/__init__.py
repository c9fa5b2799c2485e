"""What a bake may change. Each kind is a ladder of steps, and says nothing of how a step may show in the picture."""
