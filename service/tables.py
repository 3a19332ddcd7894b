"""The database schema. A change here needs a revision in migrations/."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
)

metadata = MetaData()

controllers = Table(
    "controllers",
    metadata,
    # Never reused, so a cache cannot mistake a new controller for a deleted one of its name.
    Column("id", Integer, primary_key=True),
    Column("name", String(128), nullable=False, unique=True),
    Column("kind", String(32), nullable=False),
    Column("policy", String(64), nullable=False),
    Column("spec", Text, nullable=False),
    Column("step", BigInteger, nullable=False),
    # The sequence number of the last event, which `state` includes.
    Column("version", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("state", Text, nullable=False),
    sqlite_autoincrement=True,
)

events = Table(
    "events",
    metadata,
    Column("controller_id", ForeignKey("controllers.id", ondelete="CASCADE"), primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("time", Double, nullable=False),
    Column("type", String(16), nullable=False),
    Column("decision_id", String(128)),
    Column("request", Text, nullable=False),
    Column("answer", Text),
    Index("events_by_decision", "controller_id", "decision_id", "type", unique=True),
)
