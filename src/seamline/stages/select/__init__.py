"""Split the candidates, and select among them."""
