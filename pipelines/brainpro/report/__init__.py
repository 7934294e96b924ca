"""report.html: the figures, and the page that holds them."""
