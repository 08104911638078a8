"""The only holder of the token: policy, upstream client, masking, artifacts and audit."""
