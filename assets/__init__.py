"""Style sheets, icons and the client-side script."""
