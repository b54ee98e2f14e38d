"""Difference attention in front of a pretrained vision-language model."""
