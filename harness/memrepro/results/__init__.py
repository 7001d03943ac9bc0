"""Results that are at rest: exporting, importing, auditing and comparing them."""
