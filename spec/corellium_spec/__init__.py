"""The catalog: operations, their effects, search documents, recipes and type generation."""
