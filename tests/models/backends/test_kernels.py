import numba
import torch
from torch.testing import assert_close

from shiftrec.models import limit_threads
from shiftrec.models.backends.cpu import write_row_dots
from shiftrec.models.nn.graph import compute_pair_dots


def test_kernel_results_are_bitwise_equal_for_any_thread_count():
    table, (a, b) = torch.randn(500, 8, requires_grad=True), torch.randint(500, (2, 70_000))
    results = []
    for thread_count in (1, 3):
        with limit_threads(thread_count):
            dots = compute_pair_dots(table, a, b)
            results.append((dots, torch.autograd.grad(dots, table, dots)))
    assert_close(*results, atol=0, rtol=0)


def test_kernel_restores_numba_thread_count():
    with limit_threads(2):
        previous_count = numba.get_num_threads()
        numba.set_num_threads(1)
        compute_pair_dots(torch.randn(500, 8), *torch.randint(500, (2, 70_000)))
        actual = numba.get_num_threads()
        numba.set_num_threads(previous_count)
    assert actual == 1


def test_kernel_writes_to_strided_output():
    table, indices, buffer = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([0, 1]), torch.zeros(4)
    write_row_dots(table, table, indices, indices, buffer[::2])
    assert buffer.tolist() == [5, 0, 25, 0]
