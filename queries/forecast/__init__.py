"""Why a job waits, and when it will start."""
