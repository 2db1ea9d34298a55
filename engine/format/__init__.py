"""The MSL2 flatbuffer format: bytes to tables and back."""
