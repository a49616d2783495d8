"""The table in the browser. The server applies the rules; the page in static/ only shows and asks."""
