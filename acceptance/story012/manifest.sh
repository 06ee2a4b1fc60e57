# Prints the paths that a release ships.
printf '%s\n' src/main.c README docs/guide.md
