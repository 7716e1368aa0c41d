"""One module for each part: `measure` returns JSON values, and `render` makes Markdown of them."""
