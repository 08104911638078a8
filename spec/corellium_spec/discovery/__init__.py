"""What search knows: a document for each operation, wrapper and recipe, and the words of the field."""
