"""What load runs add up to, and how they compare."""
