"""YAML as Helm reads it, with the place of every key, and edits that keep the rest of a file as it is."""
