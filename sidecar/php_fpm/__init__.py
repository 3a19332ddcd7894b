"""The sidecar for PHP-FPM."""
