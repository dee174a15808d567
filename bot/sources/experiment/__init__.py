"""Finds the line behind a field, and the edit that changes it, by changing files and rendering again."""
