"""Folders whose tables a session gave collations or deletion vectors."""

import json

import pytest
from deltalake import DeltaTable

from folders import USERS, format_1, publish
from samples import table

ALWAYS = ("recommendations", "pois")
WITH_VECTORS = {
    "minReaderVersion": 3,
    "minWriterVersion": 7,
    "readerFeatures": ["deletionVectors"],
    "writerFeatures": ["deletionVectors", "invariants", "appendOnly"],
}


def spoil(path, fault):
    """Rewrite a table's first commit as such a session writes it."""
    for checksum in path.glob("_delta_log/*.crc"):
        checksum.unlink()
    first = min(path.glob("_delta_log/*.json"))
    actions = list(map(json.loads, first.read_text().splitlines()))
    for action in actions:
        if fault == "collations" and (metadata := action.get("metaData")):
            metadata["schemaString"] = metadata["schemaString"].replace('"string"', '"string collate UTF8_BINARY"')
        if fault == "deletion vectors" and "protocol" in action:
            action["protocol"] = WITH_VECTORS
    first.write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(Exception, match=r"deletionVectors|collate|DataType"):
        DeltaTable(path).to_pyarrow_dataset().to_table()


@pytest.mark.parametrize("fault", ["collations", "deletion vectors"])
def test_such_a_folder_is_read_at_once_and_mended_by_the_next_job(cli, out, fault):
    first, second = format_1(out)
    for folder in out.iterdir():
        spoil(folder, fault)
    assert second in cli("show", out, "--user", USERS[0]).out
    assert first in cli("runs", out).out

    assert "Mended tables" in cli("rollback", out, "--engine", "sail").out
    assert set(DeltaTable(out / "recommendations").to_pyarrow_dataset().to_table().to_pandas().run_id) == {first}
    assert {DeltaTable(folder).protocol().min_writer_version for folder in out.iterdir()} == {2}
    assert "Mended" not in cli("rollback", out, second, "--engine", "sail").out


def test_a_table_that_is_not_sidetrips_is_left_as_it_is(cli, sail, out, city):
    sail.sql("SELECT 'mine' AS note").write.format("delta").save(str(out / "pois"))
    spoil(out / "pois", "deletion vectors")
    assert "left as it is" in cli("run", city / "checkins.csv", "-o", out, "--engine", "sail", status=2).err
    assert DeltaTable(out / "pois").version() == 0


def test_rows_that_deletion_vectors_hide_stay_deleted(cli, jvm, out):
    publish(out, "sail", ALWAYS)
    lists = f"delta.`{out}/recommendations`"
    jvm.sql(f"ALTER TABLE {lists} SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')")
    jvm.sql(f"DELETE FROM {lists} WHERE user_id = '{USERS[0]}' AND rank = 1")
    assert list(out.glob("recommendations/deletion_vector_*"))
    assert "deletion vectors hide" in cli("show", out, "--user", USERS[0], status=1).err
    assert "--engine spark" in cli("readmit", out, "--user", "x", "--engine", "sail", status=2).err

    cli("readmit", out, "--user", "x")
    assert (
        len(table(out, "recommendations"))
        == len(DeltaTable(out / "recommendations").to_pyarrow_dataset().to_table().to_pandas())
        == 8
    )
    assert jvm.sql(f"SELECT * FROM {lists}").count() == 8
