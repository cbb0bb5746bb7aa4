import os

# Before any S3 client loads, here or in a child process: it must never look for a cloud around it.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
