def pytest_addoption(parser):
    parser.addoption("--seconds", type=float, default=600, help="of load")
    parser.addoption("--check-memory", action="store_true", help="for a build without sanitizers")
