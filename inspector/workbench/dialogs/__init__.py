"""The dialogs of the workbench. Each is imported when it is first opened."""
