"""The English grammar that rules share."""
