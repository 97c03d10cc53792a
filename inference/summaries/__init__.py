"""What is computed from a finished fit: estimates, suggestions, explanations and exports."""
