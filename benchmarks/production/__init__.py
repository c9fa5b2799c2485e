"""Six shots, built as productions build them, from any folder of assets."""
