"""From bytes to modules, and from folders, archives and profiles to runs and their compilations."""
