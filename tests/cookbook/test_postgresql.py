import pytest

FILL = "CREATE TABLE orders AS SELECT n, md5(n::text) FROM generate_series(1, 100000) n"


@pytest.fixture(autouse=True)
def _two_databases(owner, postgres):
    owner.sh(f"for db in shop wiki; do createdb $db; psql -c '{FILL}' $db; done")
    owner.follow("A PostgreSQL dump that cannot pass empty", {"/srv/postgres": postgres})


def states(records):
    return [record["state"] for record in records]


def test_a_dump_restores_and_an_emptied_database_or_a_stopped_server_rings(owner, postgres):
    assert states(owner.its_time_comes("dump", runs=2)) == ["completed", "completed"]
    assert owner.news() == []
    owner.sh("createdb again; pg_restore --dbname again dumps/shop-*.dump")
    assert owner.sh("psql -Atc 'SELECT count(*) FROM orders' again") == "100000\n"

    owner.sh("psql -c 'TRUNCATE orders' shop")
    assert states(owner.its_time_comes("dump", runs=2)) == ["failed", "completed"]
    [alert] = owner.news()
    assert "shop" in alert.text
    assert "1 MB" in alert.text

    owner.sh(f"pg_ctl stop -D {postgres}")
    assert states(owner.its_time_comes("dump", runs=2)) == ["failed", "failed"]
    [alert] = owner.news()
    assert "wiki" in alert.text
    assert "Is the server running" in alert.text


def test_the_server_is_back_after_a_copy_that_failed_and_after_one_that_passed(owner, machine):
    assert machine.run("run", "cold-copy", "--yes", "--wait").returncode == 2  # No ~/dumps yet.
    assert "accepting" in owner.sh("pg_isready")
    [alert] = owner.news()
    assert "pack-db" in alert.text
    assert "tar: Error is not recoverable" in alert.text

    owner.sh("mkdir dumps")
    assert machine.run("resume", "cold-copy", "--yes", "--wait").returncode == 2
    assert machine.run("run", "cold-copy", "--yes", "--wait").returncode == 0
    assert "accepting" in owner.sh("pg_isready")
    assert "./PG_VERSION" in owner.sh("tar tzf dumps/cluster.tgz")
    owner.news()
