"""What a dataset is: where its files come from and how they are read."""
