import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
pytest.register_assert_rewrite("laws")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
