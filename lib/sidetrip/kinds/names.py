"""The kinds, in their three groups."""

from typing import Literal, get_args

Sensitive = Literal["residence", "health", "worship", "care", "adult"]
Errand = Literal["transit", "work", "education", "service", "lodging", "area"]
Destination = Literal["food", "nightlife", "culture", "outdoors", "shop", "sport", "other"]
Kind = Literal[Sensitive, Errand, Destination]

SENSITIVE: tuple[Kind, ...] = get_args(Sensitive)
ERRANDS: tuple[Kind, ...] = get_args(Errand)
DESTINATIONS: tuple[Kind, ...] = get_args(Destination)
KINDS: tuple[Kind, ...] = get_args(Kind)
