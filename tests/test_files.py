import os
import stat

import pytest

from uat_keras.files import write_atomically


@pytest.mark.parametrize("umask", [0o022, 0o002, 0o077], ids=oct)
def test_new_file_is_a_sibling_with_default_permissions(tmp_path, umask):
    path, reference = tmp_path / "result.txt", tmp_path / "reference.txt"
    previous_umask = os.umask(umask)
    try:
        reference.write_text("written directly")
        with write_atomically(path) as temporary:
            assert temporary.parent.samefile(tmp_path) and not path.exists()
            temporary.write_text("new")
    finally:
        os.umask(previous_umask)
    assert path.stat().st_mode == reference.stat().st_mode and path.read_text() == "new"
    assert set(tmp_path.iterdir()) == {path, reference}


def test_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "result.txt"
    path.touch()
    path.chmod(0o640)
    with write_atomically(path) as temporary:
        temporary.write_text("new")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640 and path.read_text() == "new"


def test_symlink_loop_raises(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="cannot write"), write_atomically(tmp_path / "loop"):
        pass
