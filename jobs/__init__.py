"""What people launch: commands, presets and grids."""
