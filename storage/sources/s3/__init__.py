"""The source for an S3 bucket, or a compatible store."""
