"""A small Gaussian mixture, for shapes that boxes follow poorly."""
