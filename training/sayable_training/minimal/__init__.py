"""Minimal pairs: two sentences that differ in one grammatical feature, made by rule and checked by a parser."""
