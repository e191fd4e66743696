"""Why a job never started, by the field `failed` of its record. The codes are those of sge_status(5)."""

FAILED_STARTS = {
    "1": "The execution daemon failed before it could start the job",
    "3": "The host could not write the job's spool files",
    "4": "The shepherd could not write its process id",
    "7": "It failed before the prolog",
    "8": "The prolog failed",
    "9": "It failed before the parallel environment was started",
    "10": "The parallel environment could not be started",
    "11": "The shepherd failed just before starting it",
    "25": "It was sent back to the queue",
    "26": "Its input or output file could not be opened",
    "27": "Its shell was not found",
    "28": "Its working directory could not be entered",
    "29": "AFS security could not be set up",
    "36": "A daemon that it needs was not running",
    "38": "Its supplementary group could not be added",
}
