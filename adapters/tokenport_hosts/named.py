"""An adapter for each host that needs only its data, for entry points such as `named:groq`."""

from tokenport_hosts.model import ENDPOINTS, HostedModel

for _host in ENDPOINTS:
    # Pickle finds a class again by its module and qualified name.
    _members = {"platform": _host, "__module__": __name__, "__qualname__": _host}
    globals()[_host] = type(f"{_host.title()}Model", (HostedModel,), _members)
