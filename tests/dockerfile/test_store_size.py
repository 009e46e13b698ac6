"""How much disk an image takes."""

from command import hutch
from crafted import needs_root
from harness import run


@needs_root
def test_debian_takes_at_most_a_tenth_more_than_its_size(store, debian_store):
    """The image's size is that of its uncompressed tar. The disk use is all blocks of the store."""
    hutch(f"--image-store {debian_store} tag hutch:base debian")
    size = int(hutch("image inspect -f {{.Size}} debian"))
    used = int(run("du", "--summarize", "--block-size=1", store).split()[0])
    assert size > 100 << 20
    assert used / size <= 1.1
