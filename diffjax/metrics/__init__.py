"""Strings in, numbers out; the only package that knows Java and pycocoevalcap."""
