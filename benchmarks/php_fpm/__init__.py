"""PHP-FPM and nginx of their own, for trials and tests."""
