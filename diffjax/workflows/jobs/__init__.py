"""Many pairs into tables, pages and maps, past bad rows and on after a kill."""
