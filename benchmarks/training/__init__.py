"""Programs that learn the weights that the package ships."""
