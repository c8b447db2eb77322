"""Data, rewards, trainers and evaluation for speech adapters."""
