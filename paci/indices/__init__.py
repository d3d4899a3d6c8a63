"""An exam in, numbers out."""
