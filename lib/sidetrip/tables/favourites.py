"""The POIs that each patch of the map offers to those who have no link to them: near, and drawing new visitors.

As on a map that shows more as one zooms in, a POI is a favourite within a radius: a small one if it leads only its
own streets, a large one if it leads its city. So what is in view from any spot is bounded, however dense the city.
"""

import math

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sidetrip.signals.geo import EARTH_KM, RADII_KM
from sidetrip.tables.facts import Facts

LEADING, FOLLOWING = 60, 400
"""The favourites of a patch over all its categories; and as many as a query sees, which a user's links seldom serve."""
IN_VIEW = ("in_view_km", "follows_km", "leads_km")
"""How far off a POI is offered for its category, as one of the `FOLLOWING`, and as one of the `LEADING`."""
CUBE = ["radius_km", "x", "y", "z"]
"""A patch is where the globe passes through a cube of a grid in space, which has no seam at the poles or at 180."""


def _in_cubes(offset: float = 0) -> dict[str, Column]:
    """A point's cube along each axis, once it is moved by `offset` times the radius. A cube is two radii wide."""
    north, east = F.radians("latitude"), F.radians("longitude")
    axes = {"x": F.cos(north) * F.cos(east), "y": F.cos(north) * F.sin(east), "z": F.sin(north)}
    return {name: F.floor((axis * EARTH_KM / F.col("radius_km") + offset) / 2.002) for name, axis in axes.items()}


def _with_radii(rows: DataFrame, radii: tuple[float, ...]) -> DataFrame:
    return rows.withColumn("radius_km", F.explode(F.array(*map(F.lit, radii))))


def in_patches(pois: DataFrame, radii: tuple[float, ...]) -> DataFrame:
    """The POIs that may be recommended, once for each radius, with their `CUBE`."""
    return _with_radii(pois.where("allowed"), radii).withColumns(_in_cubes())


def patches_around(spots: DataFrame, radii: tuple[float, ...]) -> DataFrame:
    """For `block`, `latitude` and `longitude`: each block's cubes that reach within a radius of one of its spots."""
    cubes = _with_radii(spots.select("block", "latitude", "longitude"), radii)
    low, high = _in_cubes(-1.0005), _in_cubes(1.0005)
    cubes = cubes.withColumns({name: F.array(low[name], high[name]) for name in low})
    for name in low:
        cubes = cubes.withColumn(name, F.explode(name))
    return cubes.select("block", *CUBE).distinct()


def favourites(pois: DataFrame, each: int, facts: Facts) -> DataFrame:
    """`as_of`, `CUBE`, `poi` and `IN_VIEW` for the best `each` of every category in each patch."""
    patch = ["as_of", *CUBE]
    best_first = [F.desc("new_days"), F.desc("visitors"), F.asc("poi")]
    quota = max(each, math.ceil(2 * LEADING / max(facts.allowed_categories, 1)))
    rows = in_patches(pois, RADII_KM).select(*patch, "poi", "category", "new_days", "visitors")
    rows = rows.withColumn("rank", F.row_number().over(Window.partitionBy(*patch, "category").orderBy(*best_first)))
    rows = rows.where(F.col("rank") <= max(quota, LEADING)).where((F.col("rank") <= quota) | F.col("category").isNull())
    overall = (
        F.row_number().over(Window.partitionBy(*patch).orderBy(*best_first)) if facts.categories else F.col("rank")
    )
    radii = {
        "in_view_km": F.col("radius_km"),
        "follows_km": F.when(overall <= FOLLOWING, F.col("radius_km")).otherwise(0.0),
        "leads_km": F.when(overall <= LEADING, F.col("radius_km")).otherwise(0.0),
    }
    return rows.withColumns(radii).select(*patch, "poi", *IN_VIEW)
