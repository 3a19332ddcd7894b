"""An index of events by time, digests of the logs, and the condition `waiting`."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_index("events_by_time", "events", ["controller_id", "time", "sequence"])
    owner = sa.ForeignKey("controllers.id", ondelete="CASCADE")
    op.create_table(
        "digests",
        sa.Column("controller_id", sa.Integer, owner, primary_key=True),
        sa.Column("block", sa.BigInteger, primary_key=True),
        sa.Column("paths", sa.Text, nullable=False),
        sa.Column("numbers", sa.LargeBinary, nullable=False),
    )
    op.execute(
        "UPDATE statuses SET silent_at = "
        "(SELECT updated_at + 60 FROM controllers WHERE id = controller_id), "
        "condition = CASE condition WHEN 'fine' THEN 'waiting' ELSE condition END "
        "WHERE controller_id IN "
        "(SELECT id FROM controllers WHERE kind IN ('control', 'pool') AND step = 0)"
    )
