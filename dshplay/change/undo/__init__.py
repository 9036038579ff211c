"""The log that lets a change be undone, and the history that it becomes."""
