"""What the Learn page teaches with: the catalogue, the playground and its links, presets and exercises."""
