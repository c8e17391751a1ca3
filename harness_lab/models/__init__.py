"""Model back ends, the cache that wraps them, and the installer of the reference models."""
