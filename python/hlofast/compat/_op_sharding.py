"""`OpSharding`: the proto of a sharding, with fields that can be set."""

from __future__ import annotations

from hlofast import _core
from hlofast.compat._enums import OpSharding_ShardGroupType, OpSharding_Type


class OpSharding:
    """An `xla.OpSharding` message. Its metadata and its mesh are kept, but have no attribute."""

    __module__ = "hlofast.compat"

    Type = OpSharding_Type
    ShardGroupType = OpSharding_ShardGroupType

    __slots__ = (
        "_rest",
        "iota_reshape_dims",
        "iota_transpose_perm",
        "is_shard_group",
        "last_tile_dims",
        "replicate_on_last_tile_dim",
        "shard_group_id",
        "shard_group_type",
        "tile_assignment_devices",
        "tile_assignment_dimensions",
        "tuple_shardings",
        "type",
    )

    def __init__(self) -> None:
        self.ParseFromString(b"")

    def ParseFromString(self, data: bytes, /) -> None:
        fields, elements, self._rest = _core.split_sharding_proto(data)
        (
            kind,
            self.tile_assignment_dimensions,
            self.tile_assignment_devices,
            self.replicate_on_last_tile_dim,
            self.last_tile_dims,
            self.iota_reshape_dims,
            self.iota_transpose_perm,
            self.is_shard_group,
            self.shard_group_id,
            group,
        ) = fields
        try:
            self.type, self.shard_group_type = OpSharding_Type(kind), OpSharding_ShardGroupType(group)
        except ValueError as error:
            raise RuntimeError(f"not an OpSharding: {error}") from error
        self.tuple_shardings: list[OpSharding] = list(map(decoded, elements))

    def SerializeToString(self) -> bytes:
        fields = (
            int(self.type),
            self.tile_assignment_dimensions,
            self.tile_assignment_devices,
            self.replicate_on_last_tile_dim,
            self.last_tile_dims,
            self.iota_reshape_dims,
            self.iota_transpose_perm,
            self.is_shard_group,
            self.shard_group_id,
            self.shard_group_type.value,
        )
        elements = [element.SerializeToString() for element in self.tuple_shardings]
        return _core.join_sharding_proto(fields, elements, self._rest)

    def clone(self) -> OpSharding:
        return decoded(self.SerializeToString())

    def __getstate__(self) -> tuple[bytes]:
        return (self.SerializeToString(),)

    def __setstate__(self, state: tuple[bytes]) -> None:
        self.ParseFromString(state[0])

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in self.__slots__[1:]}
        shown = (f"{name}={value}" for name, value in values.items() if getattr(value, "value", value))
        return f"OpSharding({', '.join(shown)})"


def decoded(data: bytes) -> OpSharding:
    proto = OpSharding()
    proto.ParseFromString(data)
    return proto
