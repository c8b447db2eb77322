"""The console at `/`: its pages, and the figures that they show."""
