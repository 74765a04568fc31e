"""Arguments to settings, errors to exit statuses."""
