"""Files for people: exports, statements, reports and their delivery."""
