"""The files of a repo, and what git says of them."""
