"""Pretraining and fine-tuning. Importing these modules imports torch."""
