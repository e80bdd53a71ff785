"""User-defined functions of the Table API and SQL: the classes that users extend, and how a worker calls them."""
