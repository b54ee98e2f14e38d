"""A pretrained vision-language model of the SmolVLM family, in Flax."""
