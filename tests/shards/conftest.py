from contextlib import ExitStack
from functools import partial

import pytest
from spreading import USUAL_FORMS, in_form

import cumulant as cm


@pytest.fixture(params=USUAL_FORMS)
def spread(request, tmp_path):
    """A function that gives a pandas frame in another form, which is too large for the budget."""
    with ExitStack() as stack:
        stack.enter_context(cm.memory("70kB"))
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(
            "cumulant.shards.budget.SHARDS_IN_BUDGET", 4
        )
        if request.param == "cluster":
            stack.enter_context(request.getfixturevalue("cluster").client.as_current())
        yield partial(in_form, request.param, folder=tmp_path)
