"""Which gRPC status each error travels as."""

from grpc import StatusCode

from shapestream.common.errors import (
    BadInput,
    CatalogError,
    DeadlineExceeded,
    Forbidden,
    NotFound,
    Overloaded,
    ShapestreamError,
    Unauthenticated,
    Unavailable,
)

ERRORS: dict[StatusCode, type[ShapestreamError]] = {
    StatusCode.INVALID_ARGUMENT: BadInput,
    StatusCode.NOT_FOUND: NotFound,
    StatusCode.FAILED_PRECONDITION: CatalogError,
    StatusCode.UNAVAILABLE: Unavailable,
    StatusCode.DEADLINE_EXCEEDED: DeadlineExceeded,
    StatusCode.RESOURCE_EXHAUSTED: Overloaded,
    StatusCode.UNAUTHENTICATED: Unauthenticated,
    StatusCode.PERMISSION_DENIED: Forbidden,
}


def code_of(error: Exception) -> StatusCode:
    codes = (code for code, kind in ERRORS.items() if isinstance(error, kind))
    return next(codes, StatusCode.INTERNAL)
