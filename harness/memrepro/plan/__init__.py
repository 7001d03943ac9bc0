"""Settings, resolved once into a frozen plan and what it takes to carry that out."""
