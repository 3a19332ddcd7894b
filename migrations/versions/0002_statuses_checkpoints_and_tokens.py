"""The fleet's statuses, checkpoints for retention, and tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _controller_key() -> sa.Column[int]:
    owner = sa.ForeignKey("controllers.id", ondelete="CASCADE")
    return sa.Column("controller_id", sa.Integer, owner, primary_key=True)


def upgrade() -> None:
    op.add_column(
        "controllers", sa.Column("log_start", sa.BigInteger, nullable=False, server_default="0")
    )
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("controllers", "name", type_=sa.String(128, collation="C"))
    op.create_table(
        "statuses",
        _controller_key(),
        sa.Column("condition", sa.String(16), nullable=False),
        sa.Column("seen_at", sa.Double),
        sa.Column("silent_at", sa.Double),
        sa.Column("details", sa.Text, nullable=False),
    )
    op.execute("INSERT INTO statuses SELECT id, 'fine', NULL, NULL, '{}' FROM controllers")
    op.execute(
        "UPDATE statuses SET seen_at = updated_at, silent_at = updated_at + 60 FROM controllers "
        "WHERE id = controller_id AND kind = 'control' AND step > 0"
    )
    op.create_table(
        "checkpoints",
        _controller_key(),
        sa.Column("sequence", sa.BigInteger, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("swept", sa.Boolean, nullable=False),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.String(16), primary_key=True),
        sa.Column("digest", sa.String(64), nullable=False, unique=True),
        sa.Column("controller", sa.String(129)),
        sa.Column("note", sa.String(128)),
        sa.Column("created_at", sa.Double, nullable=False),
    )
