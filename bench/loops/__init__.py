"""The table `loops`: whole algorithms, each one launch of a pipeline, beside their peers."""
