"""Listening studies: a page on which raters compare replies by ear, and a report on what they chose.

Serving:    pairs -> schedule, attention -> trials (with audio from voices) -> web -> page/
Stored:     judgment, journal
Reporting:  report (from preferences, agreement, ratings) -> terminal, export
"""
