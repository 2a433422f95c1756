"""Reading the tables and YAML files that users bring."""
