"""Splits accounting messages into `key=value` fields.

Nothing in a message is escaped, and users choose their account and job name. So a message can hold a key twice, once
forged, and which of the two the server wrote follows from the order in which it writes them.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

_QUOTED_SPACE = r"""="[^" ]* |='"""
_WORD = r"""[^ =]+=(?:"[^"]*"|'[^']*')[^ ]*|[^ ]+"""
_SWALLOWS_A_KEY = r"""=(?:"[^"]*|'[^']*) (?:ctime|start|end|exec_host|exec_vnode|resources_used\.\w+)="""
_BEFORE_USERS_TEXT = ("user", "group", "account")
# Torque writes `-L tasks=1 -L tasks=2` with no quotes.
_GLUE = "\x1f"
_SHOWN = (
    r"^(?:Resource_List\.|resources_used\.|resource_assigned\.|Resource_Request_2\.0$|"
    r"(?:Hold_Types|Priority|Rerunable|depend|eligible_time|run_count|start_count|resvname|array_indices|"
    r"array_indices_submitted|array_state_count|job_array_request|Execution_Time|accounting_id|substate|server)$)"
)
_LONGEST_SHOWN = 1000


def words_of(messages: pl.Series) -> pl.DataFrame:
    """`row`, `key` and `value`, in the order written."""
    message = pl.col("message")
    rows = messages.to_frame("message").with_row_index("row")
    if messages.str.contains("=-L ", literal=True).any():
        glued = message.str.replace_all(" -L ", f"{_GLUE}-L{_GLUE}", literal=True)
        rows = rows.with_columns(glued.str.replace_all("=-L ", f"=-L{_GLUE}", literal=True))
    quoted = rows.filter(message.str.contains(_QUOTED_SPACE)).filter(~message.str.contains(_SWALLOWS_A_KEY))
    split = rows.with_columns(message.str.split(" "))
    if quoted.height:
        split = split.update(quoted.with_columns(message.str.extract_all(_WORD)), on="row")
    words = (
        split.explode("message")
        .filter(message != "")
        .select("row", message.str.splitn("=", 2).struct.rename_fields(["key", "value"]).struct.unnest())
    )
    return _rejoined(words) if words["value"].has_nulls() else words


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

    `doubled` names a key that has two values, `fullness` counts the fields, and `attributes` is a JSON object of
    those that are safe to show, other than the `hidden` ones.
    """
    slots = words["key"].cast(pl.Enum(keys), strict=False).to_physical()
    at = slots.is_not_null().arg_true().to_numpy()
    row = words["row"].to_numpy()
    cells = slots.drop_nulls().to_numpy().astype(np.int64) * count + row[at]
    chosen = np.full(len(keys) * count, words.height, np.uint32)
    chosen[cells] = at
    doubled = pl.Series(dtype=pl.String).clear(count)
    if (rivals := chosen[cells] != at).any():
        suspects = words.with_row_index("at").with_columns(slot=slots).filter(pl.col("row").is_in(row[at][rivals]))
        genuine = _genuine(suspects)
        chosen[genuine["slot"].to_numpy().astype(np.int64) * count + genuine["row"].to_numpy()] = genuine["at"]
        differing = genuine.filter("differs").unique("row", keep="first", maintain_order=True)
        doubled.scatter(differing["row"], differing["key"])
    values = words["value"].clone().append(pl.Series([None], dtype=pl.String)).rechunk()
    absent = values.clear(count)
    columns = [
        (values.gather(places) if (places < words.height).any() else absent).alias(key)
        for key, places in zip(keys, chosen.reshape(len(keys), count), strict=True)
    ]
    return (
        pl.DataFrame(columns)
        .with_columns(doubled=doubled, fullness=pl.Series(np.bincount(row, minlength=count), dtype=pl.Int32))
        .with_row_index("row")
        .join(_attributes(words, hidden), on="row", how="left", maintain_order="left")
        .drop("row")
    )


def _genuine(words: pl.DataFrame) -> pl.DataFrame:
    """For each key, the place of the value that the server wrote."""
    at, key = pl.col("at"), pl.col("key")
    # Some Torque versions write the account last, so that all that is forged follows what is real.
    account_is_last = at.filter(key == "account").min() > at.filter(key == "end").min()
    first = key.is_in(_BEFORE_USERS_TEXT) | account_is_last.over("row").fill_null(False)
    return (
        words.with_columns(first=first)
        .drop_nulls("slot")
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


def _attributes(words: pl.DataFrame, hidden: Sequence[str]) -> pl.DataFrame:
    key, value = pl.col("key"), pl.col("value")
    names = words.select(key.unique()).filter(
        key.str.contains(_SHOWN), key.str.contains(r"^[\w.\-]+$"), ~key.is_in(hidden)
    )
    shown = words.filter(key.is_in(names["key"].implode()))
    # Few values need any care, and testing for that is cheaper than giving it to all.
    odd = shown["value"].str.contains(r"""["'\\\x00-\x1f]""") | (shown["value"].str.len_bytes() > _LONGEST_SHOWN)
    if odd.any():
        clean = text_of(value).fill_null("").str.head(_LONGEST_SHOWN).str.replace_all(r"[\x00-\x1f]", " ")
        escaped = shown.filter(odd).select(clean.str.replace_many(["\\", '"'], ["\\\\", '\\"'])).to_series()
        shown = shown.with_columns(shown["value"].clone().scatter(odd.arg_true(), escaped))
    pairs = shown.select("row", pair=pl.concat_str(pl.lit('"'), key, pl.lit('":"'), value, pl.lit('"')))
    joined = pairs.group_by("row").agg("pair")
    return joined.select("row", attributes=pl.concat_str(pl.lit("{"), pl.col("pair").list.join(","), pl.lit("}")))
