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


def test_a_shared_result_does_without_it(emulated):
    unit = emulated("--client-device", "64K")
    unit.start()
    ck, table, picks = unit.connect(), whole(4, 1024), np.arange(256) % 4
    check(ck.take(table, picks), table[picks])
    check(ck.copy(table[picks].T, out=ck.zeros((1024, 256))), table[picks].T)


def test_a_lone_op_is_not_charged_for_its_result(emulated):
    unit = emulated("--client-device", "1536K")
    unit.start()
    x = whole(256, 1024)
    check(unit.connect().cast(x, "int32"), x, np.int32)
