"""One loader for each dataset, and what the loaders share."""
