"""Make language-model text fit to listen to."""
