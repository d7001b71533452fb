import click

from cli.common import refuse_employee
from ingress.operations.edge_access import require_psycopg
from ingress.platform.home import Home


@click.command()
def edge() -> None:
    """Run the webhook alone, and commit its events to PostgreSQL for hosts to take."""
    refuse_employee()
    require_psycopg()
    # Imported here, because `duduclaw --help` imports every command.
    from supervisor import edge

    edge.run(Home.find())
