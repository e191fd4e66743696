import duckdb
import pytest

from serfboard.models.graph import MODELS, stored_inputs, table_of
from serfboard.models.model import Kind
from serfboard.models.references import references
from tests.models.document import PAGE, page


def test_the_docs_show_todays_graph():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make format`"


@pytest.mark.parametrize("model", [one for one in MODELS.values() if one.select is None], ids=lambda one: one.name)
def test_a_model_declares_each_table_that_its_sql_reads(model):
    assert {name for name, _ in references(duckdb.default_connection(), model.sql).tables} <= set(model.inputs)


def test_each_input_of_a_model_by_job_says_which_jobs_its_changes_touch():
    inputs = {name for model in MODELS.values() if model.kind is Kind.BY_JOB for name in stored_inputs(model.name)}
    assert [name for name in inputs if "job_id" not in table_of(name).columns and not MODELS[name].touches] == []
