"""From two images to a caption. Nothing here needs the trainer."""
