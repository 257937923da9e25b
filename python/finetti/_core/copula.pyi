from finetti._engine import Run
from finetti._populations import Listings, Query
from finetti._recursive._reading import Drawn

__all__ = ["read_drawn"]

def read_drawn(drawn: Drawn, query: Query, run: Run) -> Listings: ...
