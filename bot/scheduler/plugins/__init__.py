"""One file a filter plugin, named as upstream names it."""
