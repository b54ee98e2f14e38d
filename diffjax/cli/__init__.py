"""Flags to settings, errors to messages."""
