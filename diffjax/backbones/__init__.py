"""ImageNet ResNets, their weights and their preprocessing."""
