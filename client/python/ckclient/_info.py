from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceInfo:
    """A device's state, as ck_device_info in ckclient.h. Memory is in bytes."""

    name: str
    backend: str
    target: str
    driver: str
    compiler: str
    warning: str
    clients: int
    memory_total: int
    memory_free: int
    pool_cap: int
    pool_reserved: int
    pool_used: int
    shared_bytes: int
    constant_bytes: int
    constant_saved: int
    programs: int
    runs: int
    batches: int
    compiling: int


@dataclass(frozen=True)
class Info:
    """The daemon's state. `devices[device]` serves this client."""

    version: str
    socket: str
    pid: int
    devices: tuple[DeviceInfo, ...]
    device: int
    last_kernel: str
