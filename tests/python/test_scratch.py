"""The memory that kernels borrow for themselves counts against the quotas."""

import numpy as np
from support import check, refused, whole


def test_a_run_is_refused_the_scratch_memory_that_its_quota_lacks(emulated):
    unit = emulated("--client-device", "64K")
    unit.start()
    ck = unit.connect()
    with refused("past the limit client-device of 65536 bytes", "CK_ERR_LIMIT"):
        ck.sort(whole(1 << 16))
    check(ck.sort(whole(1 << 6)), np.sort(whole(1 << 6)))


def test_a_product_does_without_it(emulated):
    unit = emulated("--client-device", "4K")
    unit.start()
    a = whole(192, 192, dtype=np.float16)
    check(unit.connect().gemm(a, a), a.astype(np.float32) @ a, np.float16)
