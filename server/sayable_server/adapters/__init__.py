"""LoRA adapters: their checks, their store, and which versions the engine holds."""
