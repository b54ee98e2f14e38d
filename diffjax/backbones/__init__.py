"""Image encoders: ResNets, vision transformers, and features that were computed elsewhere."""
