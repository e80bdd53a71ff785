"""The task manager: a supervisor, and the worker processes that run the subtasks of jobs."""
