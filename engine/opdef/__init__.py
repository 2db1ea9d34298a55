"""What an operator definition is made of."""
