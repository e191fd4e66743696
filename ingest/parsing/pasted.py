"""What a terminal adds to output that is copied from it. Such lines are emptied, so that line numbers hold."""

import re
from collections.abc import Callable

_PROMPT = re.compile(
    rb"""^(?:
        (?:\([\w.-]{1,60}\)\ )?                                             # a Python environment
        (?:\[[\w.-]{1,60}@[^\]\n]{1,200}\]\ ?[$\#%]                         # [ana@login ~]$
          |[\w.-]{1,60}@[\w.-]{1,100}(?:[:\ ][~/][^\s$\#>]{0,200})?\ ?[$\#%>]  # ana@login:~$
          |-?[a-z]{0,2}sh-[\d.]{1,6}[$\#] | PS\ [^>\n]{1,200}> | \$
        )(?:\ .*)?
      | Last\ login:\ .* | Script\ (?:started|done)\ on\ .* | ==>\ .*\ <== | ```\w{0,20}
    )$""",
    re.MULTILINE | re.VERBOSE,
)
_EDGE_BYTES = 1 << 15
_LARGEST_PASTE = 4 << 20


def without_prompts(data: bytes) -> bytes:
    return _PROMPT.sub(b"", data)


def without_prompts_at_ends(data: bytes) -> bytes:
    """For a log, which is too long to be searched all through."""
    if len(data) <= 2 * _EDGE_BYTES:
        return without_prompts(data)
    start, end = data.rfind(b"\n", 0, _EDGE_BYTES) + 1, data.find(b"\n", -_EDGE_BYTES) + 1 or len(data)
    if not (_PROMPT.search(data, 0, start) or _PROMPT.search(data, end)):
        return data
    return without_prompts(data[:start]) + data[start:end] + without_prompts(data[end:])


def without_padding(data: bytes) -> bytes:
    """A copy of a terminal's window can have every line filled up with blanks."""
    if not data.endswith(b" \n") or len(data) > _LARGEST_PASTE or re.search(rb"[^ \n]\n", data):
        return data
    return b"\n".join(text.rstrip(b" ") for text in data.split(b"\n"))


def without_banner(data: bytes, is_data: Callable[[str], bool]) -> bytes:
    """A banner is what stands above the last prompt that has data below it, and none above."""
    head = data[: data.rfind(b"\n", 0, 2 * _EDGE_BYTES) + 1]
    for prompt in reversed(list(_PROMPT.finditer(head, 0, _EDGE_BYTES))[:10]):
        above, below = head[: prompt.start()], head[prompt.end() + 1 :]
        if above and is_data(without_prompts(below).decode()) and not is_data(above.decode()):
            return b"\n" * above.count(b"\n") + data[prompt.start() :]
    return data
