"""The only place where data, models, training and scoring are joined."""
