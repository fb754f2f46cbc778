def pytest_ignore_collect(collection_path, config):
    """A quick run passes over the frameworks' modules. All their tests are slow, and so are their imports."""
    is_quick_run = config.getoption("markexpr") == "not (live or slow or compatibility)"
    if is_quick_run and collection_path.match("test_*.py"):
        return "\npytestmark = pytest.mark.slow\n" in collection_path.read_text("utf-8") or None
    return None
