"""What `recallmodels.jit` takes from numba's private parts still works."""

import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError

import recallmodels
from recallmodels import jit
from recallmodels.rating.collection import shared_ranks
from recallmodels.rating.retrieval import rank_weighted_mean


def test_an_inner_function_counts_no_references_and_so_cannot_allocate():
    allocate = jit.inner(lambda size: np.empty(size).size)
    with pytest.raises((NumbaError, RuntimeError), match="NRT"):
        numba.njit(lambda: allocate(3))()


def test_an_inner_function_is_built_without_wrappers():
    def wrappers(**options):
        add = numba.njit("int64(int64)", **options)(lambda number: number + 1)
        code = add.inspect_llvm(add.signatures[0])
        return {kind for kind in ("cpython", "cfunc") if re.search(f"define .*{kind}", code)}

    assert wrappers() == {"cpython", "cfunc"}
    assert wrappers(**jit._INNER) == set()


def test_a_kernels_cache_is_named_after_the_source_of_its_whole_package():
    rank_weighted_mean(np.zeros(1), np.ones(1))
    digest = jit._source_digest("recallmodels.rating")
    cache = Path(rank_weighted_mean.stats.cache_path)
    assert list(cache.glob(f"retrieval.rank_weighted_mean_{digest}*.nbi"))


CACHED = """
import sys, numpy
from recallmodels.rating.collection import shared_ranks
print(shared_ranks(numpy.ones(2), numpy.array([0, 2])), "numba.np.arraymath" in sys.modules)
"""


def test_a_cached_kernel_runs_in_a_process_that_never_loads_the_compiler():
    shared_ranks(np.ones(2), np.array([0, 2]))
    done = subprocess.run([sys.executable, "-c", CACHED], capture_output=True, text=True)
    assert done.stdout == "[0.5 0.5] False\n", done.stderr


def test_memmove_copies_overlapping_cells_and_prefetch_takes_any_address():
    @numba.njit
    def shift(cells):
        jit.prefetch(np.uint64(0))
        jit.memmove(cells[1:].ctypes.data, cells.ctypes.data, 3 * cells.itemsize)

    shift(cells := np.arange(5))
    assert cells.tolist() == [0, 0, 1, 2, 4]


def test_no_other_module_imports_numba():
    sources = Path(recallmodels.__file__).parent.rglob("*.py")
    pattern = re.compile(r"^\s*(from|import) (numba|llvmlite)", re.M)
    assert [path.name for path in sources if pattern.search(path.read_text())] == ["jit.py"]


@pytest.mark.parametrize("decorator", [jit.inner, jit.vectorised])
def test_the_bounds_check_reaches_inner_functions_just_when_it_is_on(decorator):
    read = decorator(lambda cells, position: cells[position])
    caller = numba.njit(**jit._NO_REFERENCE_COUNTS)(lambda cells: read(cells, 2))
    first_two = np.arange(4)[:2]  # So that the overrun stays inside memory that is ours.
    if numba.config.BOUNDSCHECK:
        with pytest.raises(IndexError):
            caller(first_two)
    else:
        assert caller(first_two) == 2
