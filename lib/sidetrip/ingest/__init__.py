"""Check-in, POI, friend and user files, as people save them, turned into checked rows."""
