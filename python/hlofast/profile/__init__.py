"""Where the time goes: a profile's events, joined to the instructions that they are time of."""

from hlofast.profile._compare import Comparison, Shift, compare
from hlofast.profile._groups import Key as Key
from hlofast.profile._load import load_profile, read_profile as read_profile
from hlofast.profile._profile import Profile
from hlofast.profile._rows import Device, Group, HostTime, Op, Step

__all__ = [
    "Comparison",
    "Device",
    "Group",
    "HostTime",
    "Op",
    "Profile",
    "Shift",
    "Step",
    "compare",
    "load_profile",
]
