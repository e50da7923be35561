"""The record of a sweep: its tables, summary and manifest. See docs/record.md."""
