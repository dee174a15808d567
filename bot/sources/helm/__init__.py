"""Charts, and the helm program that renders them."""
