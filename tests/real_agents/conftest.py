import pytest

from tests.support.real_agents import scripted_model_for


@pytest.fixture
def model(site):
    with scripted_model_for(site) as model:
        yield model
