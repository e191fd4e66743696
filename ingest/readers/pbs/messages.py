"""Splits accounting messages into `key=value` fields.

Nothing in a message is escaped, and users choose their account and job name. So a message can hold a key twice, once
forged, and which of the two the server wrote follows from the order in which it writes them.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from serfboard.ingest.parsing.columns import coded, with_parts

_WORD = r"""[^ =]+=(?:"[^"]*"|'[^']*')[^ ]*|[^ ]+"""
_SWALLOWS_A_KEY = r"""=(?:"[^"]*|'[^']*) (?:ctime|start|end|exec_host|exec_vnode|resources_used\.\w+)="""
_BEFORE_USERS_TEXT = ("user", "group", "account")
# Torque writes `-L tasks=1 -L tasks=2` with no quotes.
_GLUE = "\x1f"
_SHOWN = (
    r"^(?:Resource_List\.|resources_used\.|resource_assigned\.|Resource_Request_2\.0$|"
    r"(?:Hold_Types|Priority|Rerunable|depend|eligible_time|run_count|start_count|resvname|array_indices|"
    r"array_indices_submitted|array_state_count|job_array_request|Execution_Time|accounting_id|substate|server|"
    r"suspended_seconds)$)"
)
_LONGEST_SHOWN = 1000


def words_of(messages: pl.Series) -> pl.DataFrame:
    """`row`, `key` and `value`. Those of one row stand together, in the order written."""
    message = pl.col("message")
    if messages.str.contains("=-L ", literal=True).any():
        glued = messages.str.replace_all(" -L ", f"{_GLUE}-L{_GLUE}", literal=True)
        messages = glued.str.replace_all("=-L ", f"=-L{_GLUE}", literal=True)
    rows = messages.to_frame("message").with_row_index("row")
    quotes_a_space = message.str.contains('="[^" ]* ') | message.str.contains("='", literal=True)
    quoted = rows.filter(quotes_a_space).filter(~message.str.contains(_SWALLOWS_A_KEY))
    plain = rows.filter(~pl.col("row").is_in(quoted["row"].implode())) if quoted.height else rows
    words = _split(plain, message.str.split(" "))
    if quoted.height:
        words = pl.concat([words, _split(quoted, message.str.extract_all(_WORD))])
    if not words["value"].has_nulls():
        return words
    in_prose = words["row"].is_in(words["row"].filter(words["value"].is_null()).implode())
    prose = words.filter(in_prose, (pl.col("key") != "") | pl.col("value").is_not_null())
    return pl.concat([words.filter(~in_prose), _rejoined(prose)])


def _split(rows: pl.DataFrame, words: pl.Expr) -> pl.DataFrame:
    rows = rows.with_columns(words).explode("message")
    return with_parts(rows, pl.col("message").str.splitn("=", 2), "key", "value").drop("message")


def _rejoined(words: pl.DataFrame) -> pl.DataFrame:
    """Torque quotes nothing, so a word with no `=` goes on with the value before it."""
    bare = pl.col("value").is_null()
    words = words.with_columns(field=(~bare | (pl.col("row") != pl.col("row").shift()).fill_null(True)).cum_sum())
    rests = words.filter(bare).group_by("field").agg(rest=pl.col("key").str.join(" "))
    return (
        words.filter(~bare)
        .join(rests, on="field", how="left", maintain_order="left")
        .select("row", "key", value=pl.concat_str("value", "rest", separator=" ", ignore_nulls=True))
    )


def fields_of(words: pl.DataFrame, count: int, keys: Sequence[str], hidden: Sequence[str] = ()) -> pl.DataFrame:
    """One row for each of `count` messages, with a column for each key.

    `doubled` names a key that has two values, `completeness` counts the fields, and `attributes` is a JSON object of
    those that are safe to show, other than the `hidden` ones.
    """
    names, codes = coded(words["key"])
    code, row = codes.to_numpy(), words["row"].to_numpy()
    # One more than the keys, for all words that have none of them.
    slots = names.cast(pl.Enum(keys), strict=False).to_physical().fill_null(len(keys)).to_numpy()
    slot = slots[code]
    at = np.flatnonzero(slot < len(keys))
    cells = slot[at].astype(np.int64) * count + row[at]
    chosen = np.full(len(keys) * count, words.height, np.uint32)
    chosen[cells] = at
    absent = pl.Series(dtype=pl.String).clear(count)
    doubled = absent.clone()
    if (duplicates := chosen[cells] != at).any():
        suspects = words.with_row_index("at").with_columns(slot=slot).filter(pl.col("row").is_in(row[at][duplicates]))
        genuine = _genuine(suspects, keys)
        chosen[genuine["slot"].to_numpy().astype(np.int64) * count + genuine["row"].to_numpy()] = genuine["at"]
        differing = genuine.filter("differs").unique("row", keep="first", maintain_order=True)
        doubled.scatter(differing["row"], differing["key"])
    values = words["value"].clone().append(pl.Series([None], dtype=pl.String)).rechunk()
    present = np.flatnonzero(np.isin(np.arange(len(keys)), slots))
    taken = values.gather(chosen.reshape(len(keys), count)[present].ravel())
    found = {keys[at]: taken.slice(nth * count, count) for nth, at in enumerate(present.tolist())}
    is_shown = names.str.contains(_SHOWN) & names.str.contains(r"^[\w.\-]+$") & ~names.is_in(hidden)
    shown = np.flatnonzero(is_shown.to_numpy()[code])
    objects = _attributes(row[shown], ('"' + names + '":"').gather(code[shown]), values.gather(shown))
    return pl.DataFrame({key: found.get(key, absent) for key in keys}).with_columns(
        doubled=doubled,
        completeness=pl.Series(np.bincount(row, minlength=count), dtype=pl.Int32),
        attributes=absent.clone().scatter(objects["row"], objects["attributes"]),
    )


def _genuine(words: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """For each key, the place of the value that the server wrote."""
    at, key = pl.col("at"), pl.col("key")
    # Some Torque versions write the account last, so that all that is forged follows what is real.
    account_is_last = at.filter(key == "account").min() > at.filter(key == "end").min()
    first = key.is_in(_BEFORE_USERS_TEXT) | account_is_last.over("row").fill_null(False)
    return (
        words.with_columns(first=first)
        .filter(key.is_in(keys))
        .group_by("row", "slot", "key", maintain_order=True)
        .agg(
            at=pl.when(pl.col("first").first()).then(at.min()).otherwise(at.max()),
            differs=pl.col("value").n_unique() > 1,
        )
    )


def text_of(value: pl.Expr) -> pl.Expr:
    """Without its quotes. What is empty is null."""
    quoted = value.str.starts_with('"') | (value.str.starts_with("'") & value.str.ends_with("'"))
    inner = pl.when(quoted).then(value.str.slice(1).str.strip_suffix(value.str.head(1))).otherwise(value)
    return inner.str.replace_all(_GLUE, " ", literal=True).replace("", None)


def _attributes(row: np.ndarray, openings: pl.Series, values: pl.Series) -> pl.DataFrame:
    """For each `row`, a JSON object. A member's opening is all that stands before its value."""
    # Few values need any care, and testing for that is cheaper than giving it to all.
    odd = values.str.contains(r"""["'\\\x00-\x1f]""") | (values.str.len_bytes() > _LONGEST_SHOWN)
    if odd.any():
        clean = text_of(pl.first()).fill_null("").str.head(_LONGEST_SHOWN).str.replace_all(r"[\x00-\x1f]", " ")
        escaped = values.filter(odd).to_frame().select(clean.str.replace_many(["\\", '"'], ["\\\\", '\\"']))
        values = values.clone().scatter(odd.arg_true(), escaped.to_series())
    members = pl.DataFrame({"row": row, "member": openings + values}).group_by("row").agg("member").sort("row")
    return members.select("row", attributes=pl.concat_str(pl.lit("{"), pl.col("member").list.join('",'), pl.lit('"}')))
