import hashlib
import json
import shutil
from pathlib import Path

import pytest

import hutch
from harness import HUTCH, run
from hutch import SessionStore, SkillInfo


@pytest.fixture
def skill(tmp_path: Path) -> Path:
    folder = tmp_path / "review"
    (folder / "scripts").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: review\nmetadata:\n  version: 1.10\n---\nLook.\n")
    (folder / "scripts/check").write_text("true")
    return folder


@pytest.mark.rootless
def test_a_session_and_its_forks_keep_the_version_that_it_started_with(factory, skill):
    old = factory.run("old", skills=[str(skill)])
    (first,) = old.skills()
    assert (first.name, first.version) == ("review", "1.10")

    (skill / "SKILL.md").write_text("---\nversion: '2'\n---\n")
    assert factory.run("new", skills=[str(skill)]).skills()[0].version == "2"
    assert old.remove()
    assert SessionStore().skills("old") == [first]
    again = factory.run("old", skills=[str(skill)])
    assert again.skills() == [first]
    with pytest.raises(hutch.NotFoundError):
        old.skills()
    again.stop(0)
    assert again.fork("fork").skills() == [first]
    listed = json.loads(run(HUTCH, "workspace", "skills", "--json", "old"))
    assert [SkillInfo(**one) for one in listed] == [first]


def test_the_digest_follows_the_files_and_nothing_else(factory, skill, tmp_path):
    changes = {
        "same-time": lambda copy: (copy / "SKILL.md").touch(),
        "same-mode": lambda copy: (copy / "SKILL.md").chmod(0o600),
        "same-empty": lambda copy: (copy / "empty").mkdir(),
        "content": lambda copy: (copy / "scripts/check").write_text("false"),
        "program": lambda copy: (copy / "scripts/check").chmod(0o755),
        "moved": lambda copy: (copy / "scripts/check").rename(copy / "check"),
        "link": lambda copy: (copy / "up").symlink_to("missing"),
        "other-link": lambda copy: (copy / "up").symlink_to("."),
    }
    for name, change in changes.items():
        change(shutil.copytree(skill, tmp_path / name))
    zipped = shutil.make_archive(tmp_path / "same-zip", "zip", tmp_path, "review")
    box = factory.run("job", skills=[zipped, *(str(tmp_path / name) for name in changes)])
    digests = {one.name: one.digest for one in box.skills()}
    assert list(digests) == sorted([*changes, "same-zip"])

    # Users record digests, so a later release must give the same.
    lines = (
        f"file {hashlib.sha256((skill / path).read_bytes()).hexdigest()} {path}\0"
        for path in ("SKILL.md", "scripts/check")
    )
    expected = "sha256:" + hashlib.sha256("".join(lines).encode()).hexdigest()
    assert {digests[name] for name in digests if name.startswith("same")} == {expected}
    assert len(set(digests.values())) == 6


def test_the_version_is_read_from_any_front_matter_that_has_one(factory, tmp_path):
    cases = [
        (b"", ""),
        (b"version: 1\n", ""),
        (b"---\nversion: 1\n", ""),
        (b"---\nname: x\n---\nversion: 1\n", ""),
        (b"---\nversion: 1\nmetadata: {version: '2'}\n---", "2"),
        (b"---\nversion: 1\nmetadata: text\n---", "1"),
        (b"---\nversion: 1\nmetadata:\n  author: me\n---", "1"),
        (b"\xef\xbb\xbf---\r\nmetadata:\r\n\r\n  version: 3 # new\r\n---\r\n", "3"),
        (b"---\ndescription: Use when: asked\nversion: 4\n---\n\xff", "4"),
        (b"---\ndescription: |\n  version: 5\n  ---\nversion: 6\n---\n", "6"),
        (b"---\rversion: 7\r---\r", "7"),
        (b"---\nversion: [1\n---\n", ""),
        (b"---\nversion: [1]\n---\n", ""),
        (b'---\nversion: "\\e[2J"\n---\n', ""),
        (b"---\nversion: " + b"9" * 129 + b"\n---\n", ""),
    ]
    folders = [tmp_path / f"{number:02}" for number in range(len(cases))]
    for folder, (text, _) in zip(folders, cases, strict=True):
        folder.mkdir()
        (folder / "SKILL.md").write_bytes(text)
    versions = [one.version for one in factory.run("job", skills=list(map(str, folders))).skills()]
    assert versions == [version for _, version in cases]


def test_a_sandbox_without_a_workspace_has_no_skills(box):
    assert box.skills() == []
    with pytest.raises(hutch.NotFoundError, match="has no workspace"):
        SessionStore().skills("box")
