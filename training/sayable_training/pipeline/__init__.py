"""Runs a recipe: its stages one after another, then the report and the card."""
