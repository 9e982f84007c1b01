"""For the collection's maintainers."""
