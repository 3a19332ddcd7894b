import pytest


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, database_url):
    """Every test of the service runs on both."""
    if request.param == "sqlite":
        return database_url
    # In a locale whose order is not that of the bytes, as most real databases are.
    english = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
    return request.getfixturevalue("cluster").new_database(english)
