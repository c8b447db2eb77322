"""Keeps the replies that needed repair, as data to train the next adapter on. Off unless the operator turns it on."""
