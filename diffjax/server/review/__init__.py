"""`diffjax review`: a page on which a person captions pairs, and trains on them."""
