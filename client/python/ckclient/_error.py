class Error(RuntimeError):
    """A call failed. `status` is libckclient's name for the cause, such as "CK_ERR_LIMIT"."""

    __module__ = "ckclient"

    def __init__(self, message: str, status: str = "CK_ERR_INVALID") -> None:
        super().__init__(message)
        self.status = status
