"""What a message wants: a linear classifier, and the plain words that anything with an effect also needs."""
