"""How a process ended."""


def exit_code_of(wait_status: int) -> int:
    """As a shell would give it: 128 and the signal, for a process that one killed."""
    signal = wait_status & 127
    return 128 + signal if signal else wait_status >> 8
