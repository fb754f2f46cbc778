from functools import cache, partial

import pytest
from botocore.loaders import create_loader

from scripts.stand_in import DIALECTS, serve
from tests.adapters.support import HOSTED_IDS, MODEL_IDS, users_client
from tests.conftest import RECORDS_PROVIDERS
from tokenport import get_model
from tokenport_hosts.model import ENDPOINTS

shared_loader = cache(create_loader)


@pytest.fixture(scope="session")
def running_stand_in():
    with serve() as stand_in:
        yield stand_in


@pytest.fixture
def server(running_stand_in, monkeypatch):
    """The stand-in, with every SDK's variables pointing at it."""
    running_stand_in.reset()
    for name, value in running_stand_in.environment().items():
        monkeypatch.setenv(name, value)
    return running_stand_in


@pytest.fixture(scope="session")
def client_for(running_stand_in):
    """A user's client by adapter. They are slow to make, so tests share them."""
    return cache(partial(users_client, url=running_stand_in.url))


@pytest.fixture(autouse=True)
def quick_clients(monkeypatch):
    """A new client spends its time on loading certificates, and in boto3 on parsing API descriptions."""
    if not RECORDS_PROVIDERS:
        monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)
    monkeypatch.setattr("botocore.session.create_loader", shared_loader)


@pytest.fixture(autouse=True)
def no_hosts_variables(monkeypatch):
    for host in map(ENDPOINTS.get, HOSTED_IDS):
        for name in (*host["url_variables"], *host["key_variables"]):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture
def dialect(adapter):
    return DIALECTS[adapter]


@pytest.fixture
def make_model(adapter, server):
    def make(model_id=MODEL_IDS[adapter], **options):
        return get_model(f"{adapter}:{model_id}", **{"max_retries": 0, **options})

    return make


@pytest.fixture
def model(make_model):
    return make_model()


@pytest.fixture
def no_waits(monkeypatch):
    """The SDKs retry at once."""
    monkeypatch.setattr("time.sleep", lambda seconds: None)
