"""Our files among a user's."""

import pytest

from brainpro.artifacts.publishing import (
    Shelter,
    note_written,
    remove_written,
    require_unedited,
    update_folder,
)
from brainpro.errors import BrainProError
from brainpro_core import SIZES, BrainPro

OLD, NEW = ({"weights": each, "card": each} for each in (b"old", b"new"))


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.is_file()}


@pytest.fixture
def folder(tmp_path):
    update_folder(OLD, tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def shelter(tmp_path):
    return Shelter(tmp_path / "kept", print)


@pytest.mark.parametrize("name", ["card", "table"])
def test_without_a_shelter_a_users_file_stops_everything(folder, name):
    (folder / name).write_bytes(b"mine")
    with pytest.raises(BrainProError, match=f"has {name}, which you made or changed"):
        update_folder(NEW | {"table": b"new"}, folder)
    assert contents(folder) == OLD | {name: b"mine"}


def test_edit_stays_until_we_have_something_new_and_is_then_kept(folder, shelter, capsys):
    (folder / "card").write_bytes(b"mine")
    (folder / "weights").unlink()
    update_folder(OLD, folder, shelter)
    assert contents(folder) == OLD | {"card": b"mine"}
    update_folder(NEW, folder, shelter)
    assert contents(folder) == NEW
    (folder / "card").write_bytes(b"mine again")
    update_folder(OLD, folder, shelter)
    kept = [contents(shelter.folder / number) for number in "12"]
    assert kept == [{"card": b"mine"}, {"card": b"mine again"}]
    assert f"moved card from {folder} to {shelter.folder / '2'}" in capsys.readouterr().out


def test_outdated_file_goes_only_if_we_wrote_it(folder, shelter):
    (folder / "picture").write_bytes(b"mine")
    update_folder({"weights": b"new"}, folder, shelter, outdated=["card", "picture"])
    assert contents(folder) == {"weights": b"new", "picture": b"mine"}


@pytest.mark.parametrize("later", [NEW, {}])
def test_export_stays_with_its_weights(folder, shelter, later):
    (folder / "onnx").write_bytes(b"mine")
    update_folder(later, folder, shelter, defined_by=["weights"])
    assert contents(folder) == later
    assert contents(shelter.folder / "1") == OLD | {"onnx": b"mine"}


def test_untouched_model_is_replaced_or_removed_without_a_trace(folder, shelter):
    update_folder({"weights": b"new"}, folder, shelter, defined_by=["weights"])
    assert contents(folder) == {"weights": b"new"}
    remove_written(folder)
    assert not folder.exists()
    assert not shelter.folder.exists()


def test_single_output_may_be_replaced_until_it_is_edited(tmp_path):
    (file := tmp_path / "labels.csv").write_text("left")
    note_written(file)
    require_unedited(file)
    file.write_text("right")
    with pytest.raises(BrainProError, match="has changed since it was written"):
        require_unedited(file)


def test_saving_a_model_spares_other_weights(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"mine")
    with pytest.raises(FileExistsError):
        BrainPro(SIZES["tiny"]).save(tmp_path)
    assert contents(tmp_path) == {"model.safetensors": b"mine"}
