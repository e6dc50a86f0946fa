"""Our results in the shapes that other products' clients expect."""
