"""The reply to each intent."""
