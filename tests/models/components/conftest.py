import pytest

from shiftrec.models.nn.losses import compute_bpr_loss


@pytest.fixture
def compute_default_loss():
    """A function that returns the BPR loss of embeddings on a batch."""
    return lambda vectors, batch: compute_bpr_loss(*batch.compute_scores(vectors), batch.positives)
