"""The tables between the stages: ordinary DataFrames, with one row for each user or POI."""
